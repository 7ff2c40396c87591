-- Generates workflows that take secrets and look-alike data from every source and send them through the server, the
-- state and every writer. No value but a long confirmed secret may change, and no confirmed secret or environment
-- value may be in clear in the store or an export.
--
-- SECRETS_SEEDS sets how many seeds run, and SECRETS_SEED the first.

local t = require "support"

local FIRST_SEED = tonumber(os.getenv "SECRETS_SEED") or 1
local SEED_COUNT = tonumber(os.getenv "SECRETS_SEEDS") or 6

local LETTERS = "ghjkmnpqrstvwxyzGHJKMNPQRSTVWXYZ"
local ALPHABETS = { LETTERS, LETTERS .. "0123456789", LETTERS .. "0123456789-_./+=", LETTERS .. " ,&%<é" }

local function choose(list)
  return list[math.random(#list)]
end

-- It starts and ends with a letter, so that no reader trims or converts it.
local function generate_value()
  local characters = {}
  for _, code in utf8.codes(choose(ALPHABETS)) do
    table.insert(characters, utf8.char(code))
  end
  local value = "Q"
  for _ = 1, choose { 6, 9, 10, 11, 18, 38 } do
    value = value .. choose(characters)
  end
  return value .. "Z"
end

local function from_variable(names)
  return function(workflow, value, index)
    local name = ("V%d_%s"):format(index, choose(names))
    workflow.env[name] = value
    return ("os.getenv %q"):format(name)
  end
end

local function from_param(names, is_declared_secret)
  return function(workflow, value, index)
    local name = ("p%d_%s"):format(index, choose(names))
    table.insert(workflow.arguments, ("--param=%s=%s"):format(name, value))
    table.insert(workflow.declarations, ("%s = { secret = %s }"):format(name, is_declared_secret or false))
    return "params." .. name
  end
end

local function from_constant(names)
  return function(_, value)
    return ("select(2, next { %s = %q })"):format(choose(names), value)
  end
end

local function from_file(names)
  return function(workflow, value, index)
    local format, name = choose { "json", "yaml" }, choose(names)
    local path = ("input%d.%s"):format(index, format)
    workflow.files[path] = (format == "json" and '{"%s": "%s"}' or "%s: %s\n"):format(name, value)
    return ("ration.%s.read(%q).%s"):format(format, path, name)
  end
end

local function from_request(names, template)
  return function(_, value)
    return ("(function(value) %s return value end) %q"):format(template:format(choose(names)), value)
  end
end

local HEADER = 'ration.http { url = "$URL/h", headers = { [%q] = value } }'
local ARGUMENT = "acme.read { %s = value }"
local LISTED = { "api_key", "password", "client_secret", "accessToken" }
local UNLISTED = { "sort_key", "keyword", "author", "password_hint", "secretary", "webhook", "token", "key" }

local SOURCES = {
  { class = "confirmed", read = from_variable { "API_KEY", "PASSWORD", "SECRET" } },
  { class = "confirmed", read = from_param(LISTED) },
  { class = "confirmed", read = from_param({ "pin", "word" }, true) },
  { class = "confirmed", read = from_constant(LISTED) },
  { class = "confirmed", read = from_file(LISTED) },
  { class = "confirmed", read = from_request({ "ration.secret" }, "%s(value)") },
  { class = "confirmed", read = from_request({ "Authorization", "X-Api-Key" }, HEADER) },
  { class = "confirmed", read = from_request(LISTED, ARGUMENT) },
  { class = "variable", read = from_variable { "PASS", "PWD", "TOKEN", "KEY", "REGION" } },
  { class = "data", read = from_param(UNLISTED) },
  { class = "data", read = from_constant(UNLISTED) },
  { class = "data", read = from_file(UNLISTED) },
  {
    class = "data",
    read = from_request({ "X-Author", "X-Design", "X-Keyword", "X-Key", "X-Token" }, HEADER),
  },
  { class = "data", read = from_request(UNLISTED, ARGUMENT) },
}

-- Each takes `value` and gives it back by way of the server or the state.
local ROUTES = {
  "value",
  "acme.read({ text = value }).query.text",
  "ration.json.decode(acme.write({ text = value }).body).text",
  'ration.http({ url = "$URL/raw", body = value }).data.body',
  "select(2, pcall(acme.refuse, { text = value })) and value",
  "(function() ration.state[#value .. ' ' .. value] = value return value end)()",
  "(function() ration.log(value) return value end)()",
}

local OUTPUT = [[
  assert(os.getenv "READY")
  ration.csv.write("out.csv", rows)
  ration.jsonl.append("out.jsonl", rows)
  ration.file.write("out.json", ration.json.encode(rows))
  for _, row in ipairs(rows) do ration.file.append("out.txt", row.value .. "\n") end
  return rows]]

local function generate_workflow()
  local workflow = { env = {}, files = {}, arguments = {}, declarations = {}, hidden = {}, expected = {} }
  local lines = {}
  for index = 1, math.random(4, 12) do
    local source, value = choose(SOURCES), generate_value()
    local line = "do local value = %s; rows[%d] = { value = %s } end"
    table.insert(lines, line:format(source.read(workflow, value, index), index, choose(ROUTES)))
    local is_masked = source.class == "confirmed" and utf8.len(value) >= 12
    workflow.expected[index] = is_masked and "[redacted]" or value
    workflow.hidden[value] = source.class ~= "data" or nil
  end
  workflow.source = ("local rows, params = {}, ration.params { %s }\n%s\n%s"):format(
    table.concat(workflow.declarations, ", "),
    table.concat(lines, "\n"),
    OUTPUT
  )
  return workflow
end

local function escape_url(text)
  return (text:gsub("[^%w._~-]", function(character)
    return ("%%%02X"):format(character:byte())
  end))
end

local function read_outputs(project)
  local outputs =
    { csv = {}, jsonl = {}, txt = {}, json = t.pluck(t.json.decode(project:read "out.json"), "value") }
  for line in project:read("out.csv"):gsub("^.-\n", ""):gmatch "[^\r\n]+" do
    table.insert(outputs.csv, line:match '^"(.*)"$' or line)
  end
  for line in project:read("out.jsonl"):gmatch "[^\n]+" do
    table.insert(outputs.jsonl, t.json.decode(line).value)
  end
  for line in project:read("out.txt"):gmatch "[^\n]+" do
    table.insert(outputs.txt, line)
  end
  return outputs
end

local function assert_hidden(project, workflow)
  project:run("export 1 run.jsonl"):ok()
  local stored = project:stored() .. project:read "run.jsonl" .. project:run("show 1 --json"):ok().stdout
  for value in pairs(workflow.hidden) do
    for _, encoding in ipairs { value, escape_url(value) } do
      assert(not stored:find(encoding, 1, true), encoding .. " is in clear, for\n" .. workflow.source)
    end
  end
end

local SETTINGS = [[
  auth: {bearer: "${ACME_KEY}"}
  operations: {read: {get: /read, cache: 1h}, write: {post: /write}, refuse: {get: /refuse}}]]

local function echo(request)
  local json = { query = request.query, body = request.body, headers = request.headers }
  return { json = json, status = request.path == "/refuse" and 400 or 200 }
end

for seed = FIRST_SEED, FIRST_SEED + SEED_COUNT - 1 do
  it(("changes only confirmed secrets and stores none in clear, with seed %d"):format(seed), function()
    math.randomseed(seed)
    local workflow = generate_workflow()
    workflow.env.ACME_KEY = generate_value()
    workflow.hidden[workflow.env.ACME_KEY] = true
    local project, server = t.acme(SETTINGS, echo, { env = workflow.env, files = workflow.files })
    local is_resumed = math.random(2) == 1
    workflow.arguments.env = { READY = not is_resumed and "1" }
    local process = project:script(workflow.source, workflow.arguments)
    if is_resumed then
      process:exits(1)
      assert_hidden(project, workflow)
      local request_count = server:count()
      process = project:run { "resume", env = { READY = "1" } }
      assert.equal(request_count, server:count())
    end
    local expected = workflow.expected
    assert.same(expected, t.pluck(process:json(), "value"), workflow.source)
    assert.same({ csv = expected, jsonl = expected, json = expected, txt = expected }, read_outputs(project))
    assert.same(expected, t.pluck(project:run("replay 1"):json(), "value"))
    assert_hidden(project, workflow)
  end)
end
