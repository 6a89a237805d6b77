create table known_before (
  id int primary key,
  flag bit default b'1',
  mask bit(12),
  tags set('red', 'green', 'blue') default 'red,blue',
  size enum('s', 'm') charset latin1 default 'm',
  padded int(6) zerofill default 42,
  price decimal(8,2) unsigned default 1.50,
  made year default 1999,
  name char(4) charset utf16 default 'é',
  spot point
);
insert into known_before (id, spot) values (-3, point(1, 2)), (-2, null), (-1, null);
-- changes
create table numbers (
  id int primary key,
  a tinyint unsigned, b smallint unsigned, c mediumint unsigned, d int unsigned, e bigint unsigned,
  f float, g double, h decimal(65,30), i bit(64), j bit(8)
);
create table times (
  id int primary key,
  d date, t0 time, t3 time(3), t6 time(6), dt0 datetime, dt2 datetime(2), dt5 datetime(5), ts0 timestamp null, ts4 timestamp(4) null
);
create table texts (
  id int primary key,
  cyrillic varchar(9) charset cp1251, greek text charset greek, japanese varchar(9) charset sjis, chinese char(9) charset gbk,
  korean tinytext charset euckr, wide char(9) charset utf32, narrow varchar(9) charset ucs2, whole varchar(9) charset gb18030,
  fixed binary(5), loose varbinary(5), choice enum('да', 'нет') charset koi8r
);
create table shapes (id int primary key, anything geometry, line linestring, area polygon, several geometrycollection);
create table documents (id int primary key, body json);
insert into known_before (id) values (1);
insert into known_before values (2, 0, 2049, '', 's', 7, 0.01, 2155, 'ab ', st_geomfromtext('point(48.5 2.25)', 4326));
insert into numbers values
  (1, 255, 65535, 16777215, 4294967295, 9223372036854775807, 1.2345678, -1e-300, -12345678901234567890.000000000000000000000000000001, 1 << 63, 129),
  (2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
insert into times values
  (1, '1582-10-10', '-838:59:59', '00:00:00.001', '100:00:00.000001', '1000-01-01 00:00:00', '1969-12-31 23:59:59.99', '9999-12-31 23:59:59.99999',
   '1970-01-01 00:00:01', '2038-01-19 03:14:07.9999');
insert into texts values (1, 'Жук', 'Ωμέγα', '表ｱ', '汉字 ', '한글', '😀 ', 'é†', '😀é', x'610020', x'0000', 'нет');
update texts set fixed = '', wide = '';
insert into shapes values (1, st_geomfromtext('multipoint(1 2, 3 4)', 3857), st_geomfromtext('linestring(0 0, 1.5 1)'),
  st_geomfromtext('polygon((0 0, 0 1, 1 1, 0 0))', 4326), st_geomfromtext('geometrycollection(point(1 1))'));
insert into documents values
  (1, 'null'), (2, null), (3, '""'), (4, '{"longer": [1, -70000, 18446744073709551615, 0.5], "b": {"\\n\\u001f": "é/"}}'),
  (5, json_array(1.50, date'2020-02-29', time'10:00:01.5', timestamp'2020-01-02 03:04:05.000006', x'cafe', b'101'));
delete from documents;
