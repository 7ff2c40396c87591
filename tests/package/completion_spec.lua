-- The installed completions, with Tab pressed in each shell.
local files = require "support.files"
local installed = require "support.installed"

local CONFIG = [[
providers:
  acme:
    url: https://acme.invalid
    operations:
      quote: {get: "/quote/{symbol}"}
      news: {get: /news, defaults: {"x$(date);y": 1}}
jobs: {nightly: {script: "my flow.lua", every: 1d}}
]]

-- Each starts with no settings but completion.
local SHELLS = {
  bash = [[
    echo '. /usr/share/bash-completion/bash_completion; ration() { run "$@"; }; echo READY' >rc
    exec bash --rcfile rc -i]],
  zsh = [[
    echo 'fpath+=($SHARE/zsh/vendor-completions); autoload compinit; compinit -u' >.zshrc
    echo 'ration() { run "$@" }; echo READY' >>.zshrc
    exec zsh -i]],
  fish = [[
    mkdir -p .local/share/fish/generated_completions
    exec fish -i -C 'function ration; run $argv; end; echo READY']],
}

-- Stands in for the command once Enter is pressed, and shows the words that the shell made of the line.
local RUN = [[#!/bin/sh
[ "$1" != complete ] || exec ration "$@"
printf '<%s>' "$@"
echo END
]]

describe("Tab", function()
  local root = installed.unpack()
  files.write(root .. "/usr/bin/run", RUN)
  installed.run({ "chmod", "755", root .. "/usr/bin/run" }):ok()

  for name, start in pairs(SHELLS) do
    it("completes in " .. name, function()
      local home, shell = installed.user(root .. "/usr/bin")
      files.write(home .. "/ration.yaml", CONFIG)
      files.write(home .. "/my flow.lua", "return 1")
      files.write(home .. "/study/other.yaml", "providers: {azure: {url: 'https://a.invalid'}}")
      shell("ration run 'my flow.lua'"):ok()
      local share = ("export SHARE=%s/usr/share; export XDG_DATA_DIRS=$SHARE:/usr/share\n"):format(root)
      local terminal = shell(share .. start, { terminal = 200 })
      terminal:wait_for "READY"
      for _, case in ipairs {
        { "cal\tac\tq\tsy\tAAPL --max-r\t1", "<call><acme><quote><symbol=AAPL><--max-rows><1>" },
        { "run my\t--format=c\t", "<run><my flow.lua><--format=csv>" },
        { "call --config=stu\to\taz\t", "<call><--config=study/other.yaml><azure>" },
        {
          "call --config ~/study/other.yaml az\t",
          "<call><--config><" .. home .. "/study/other.yaml><azure>",
        },
        { "call acme news x\t1", "<call><acme><news><x$(date);y=1>" },
        { "jobs r\tn\t", "<jobs><run><nightly>" },
        { "show l\t", "<show><last>" },
        { "init st\tnew", "<init><study/new>" },
      } do
        terminal.stdout = ""
        terminal:write("ration " .. case[1] .. "\r")
        assert.equal(case[2], terminal:wait_for "(<[^\n]*>)END")
      end
      terminal:write "exit\r"
      terminal:ok()
    end)
  end
end)
