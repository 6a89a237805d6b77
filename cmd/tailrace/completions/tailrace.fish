function __tailrace_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l begun (commandline --current-token --cut-at-cursor)
    set -g __tailrace_found ($words[1] complete $words[2..-1] "$begun" 2>/dev/null)
    set -q __tailrace_found[1]
end

complete --command tailrace --condition __tailrace_complete --no-files --arguments '$__tailrace_found'
