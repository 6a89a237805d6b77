package charset

import (
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

var all = []*Charset{
	{Name: "armscii8", MaxLen: 1, base: charmap.ISO8859_1, collations: []span{{32, 32}, {64, 64}}},
	{Name: "ascii", MaxLen: 1, base: charmap.ISO8859_1, collations: []span{{11, 11}, {65, 65}}},
	{Name: "big5", MaxLen: 2, base: traditionalchinese.Big5, collations: []span{{1, 1}, {84, 84}}},
	{Name: "binary", MaxLen: 1, form: verbatim, collations: []span{{63, 63}}},
	{Name: "cp1250", MaxLen: 1, base: charmap.Windows1250, collations: []span{{26, 26}, {34, 34}, {44, 44}, {66, 66}, {99, 99}}},
	{Name: "cp1251", MaxLen: 1, base: charmap.Windows1251, collations: []span{{14, 14}, {23, 23}, {50, 52}}},
	{Name: "cp1256", MaxLen: 1, base: charmap.Windows1256, collations: []span{{57, 57}, {67, 67}}},
	{Name: "cp1257", MaxLen: 1, base: charmap.Windows1257, collations: []span{{29, 29}, {58, 59}}},
	{Name: "cp850", MaxLen: 1, base: charmap.CodePage850, collations: []span{{4, 4}, {80, 80}}},
	{Name: "cp852", MaxLen: 1, base: charmap.CodePage852, collations: []span{{40, 40}, {81, 81}}},
	{Name: "cp866", MaxLen: 1, base: charmap.CodePage866, collations: []span{{36, 36}, {68, 68}}},
	{Name: "cp932", MaxLen: 2, base: japanese.ShiftJIS, collations: []span{{95, 96}}},
	{Name: "dec8", MaxLen: 1, base: charmap.ISO8859_1, collations: []span{{3, 3}, {69, 69}}},
	{Name: "eucjpms", MaxLen: 3, base: japanese.EUCJP, collations: []span{{97, 98}}},
	{Name: "euckr", MaxLen: 2, base: korean.EUCKR, collations: []span{{19, 19}, {85, 85}}},
	{Name: "gb18030", MaxLen: 4, base: simplifiedchinese.GB18030, collations: []span{{248, 250}}},
	{Name: "gb2312", MaxLen: 2, base: simplifiedchinese.GBK, collations: []span{{24, 24}, {86, 86}}},
	{Name: "gbk", MaxLen: 2, base: simplifiedchinese.GBK, collations: []span{{28, 28}, {87, 87}}},
	{Name: "geostd8", MaxLen: 1, base: charmap.ISO8859_1, collations: []span{{92, 93}}},
	{Name: "greek", MaxLen: 1, base: charmap.ISO8859_7, collations: []span{{25, 25}, {70, 70}}},
	{Name: "hebrew", MaxLen: 1, base: charmap.ISO8859_8, collations: []span{{16, 16}, {71, 71}}},
	{Name: "hp8", MaxLen: 1, base: charmap.ISO8859_1, collations: []span{{6, 6}, {72, 72}}},
	{Name: "keybcs2", MaxLen: 1, base: charmap.CodePage437, collations: []span{{37, 37}, {73, 73}}},
	{Name: "koi8r", MaxLen: 1, base: charmap.KOI8R, collations: []span{{7, 7}, {74, 74}}},
	{Name: "koi8u", MaxLen: 1, base: charmap.KOI8U, collations: []span{{22, 22}, {75, 75}}},
	{Name: "latin1", MaxLen: 1, base: charmap.Windows1252, collations: []span{{5, 5}, {8, 8}, {15, 15}, {31, 31}, {47, 49}, {94, 94}}},
	{Name: "latin2", MaxLen: 1, base: charmap.ISO8859_2, collations: []span{{2, 2}, {9, 9}, {21, 21}, {27, 27}, {77, 77}}},
	{Name: "latin5", MaxLen: 1, base: charmap.ISO8859_9, collations: []span{{30, 30}, {78, 78}}},
	{Name: "latin7", MaxLen: 1, base: charmap.ISO8859_13, collations: []span{{20, 20}, {41, 42}, {79, 79}}},
	{Name: "macce", MaxLen: 1, base: charmap.Macintosh, collations: []span{{38, 38}, {43, 43}}},
	{Name: "macroman", MaxLen: 1, base: charmap.Macintosh, collations: []span{{39, 39}, {53, 53}}},
	{Name: "sjis", MaxLen: 2, base: japanese.ShiftJIS, collations: []span{{13, 13}, {88, 88}}},
	{Name: "swe7", MaxLen: 1, base: charmap.ISO8859_1, collations: []span{{10, 10}, {82, 82}}},
	{Name: "tis620", MaxLen: 1, base: charmap.Windows874, collations: []span{{18, 18}, {89, 89}}},
	{Name: "ucs2", MaxLen: 2, form: utf16Big, collations: []span{{35, 35}, {90, 90}, {128, 151}, {159, 159}, {640, 642}, {2560, 2815}}},
	{Name: "ujis", MaxLen: 3, base: japanese.EUCJP, collations: []span{{12, 12}, {91, 91}}},
	{Name: "utf16", MaxLen: 4, form: utf16Big, collations: []span{{54, 55}, {101, 124}, {672, 674}, {2816, 3071}}},
	{Name: "utf16le", MaxLen: 4, form: utf16Little, collations: []span{{56, 56}, {62, 62}}},
	{Name: "utf32", MaxLen: 4, form: utf32Big, collations: []span{{60, 61}, {160, 183}, {736, 738}, {3072, 3327}}},
	{Name: "utf8mb3", MaxLen: 3, form: verbatim, collations: []span{{33, 33}, {76, 76}, {83, 83}, {192, 215}, {223, 223}, {576, 578}, {2048, 2303}}},
	{Name: "utf8mb4", MaxLen: 4, form: verbatim, collations: []span{{45, 46}, {224, 247}, {255, 323}, {608, 610}, {2304, 2559}}},
}
