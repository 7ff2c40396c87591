local Authority = require "support.authority"
local Process = require "support.process"
local dir = require "pl.dir"
local http = require "support.http"
local job_control = require "support.job_control"
local t = require "support"
local uv = require "luv"

local OPERATIONS = [[

operations:
  quote: {get: /quote}
  facts: {get: /facts, cache: forever}
  order: {post: /order, cost: {credits: 1}}
limits:
  day: {max: 1000, per: day}
  credits: {credits: 10, only: [order]}
]]
local QUOTE = "return acme.quote {}"

local project, server, authority

local function set_up(auth, handler, options)
  project, server = t.acme("auth: " .. (auth or "oauth") .. OPERATIONS, nil, options)
  authority = Authority.new(project)
  server.handler = authority:guard(server, handler)
end

local function signed_in(handler, options)
  set_up(nil, handler, options)
  authority:login():ok()
end

local function token_file()
  return dir.getallfiles(project.home .. "/state/ration", "*.json")[1]
end

local function assert_told_to_log_in(failure)
  t.assert_fields({ code = "unauthorized" }, failure)
  t.assert_contains("run `ration login acme`", failure.message)
end

local function last_token_request()
  local request = authority.server.requests[#authority.server.requests]
  return http.parse_query(request.body), request.headers.authorization
end

describe("ration login", function()
  it("discovers, registers and signs in through the browser", function()
    set_up()
    assert_told_to_log_in(project:error_of(QUOTE))
    assert.equal(0, server:count())

    t.assert_contains("Signed in to acme.", authority:login():ok().stderr)
    t.assert_fields({ client_id = "client-1", resource = server.url, scope = "read" }, authority.approvals[1])
    assert.equal("600", ("%o"):format(uv.fs_stat(token_file()).mode & 511))
    assert.same({ ok = true }, project:eval(QUOTE))
    assert.same({ 1, 0 }, { project:quota().day.used, authority:refreshes() })
  end)

  it("takes the address pasted, and says when it is the wrong one", function()
    set_up()
    local login = project:start { "login", "acme", stdin = true }
    local url = login:wait_for "(http%S+/authorize%S+)\n"
    login:write(url .. "\n")
    login:wait_for "That is not the answer"
    login:write((" <%s>\r\n"):format(authority:approve(url)))
    login:ok()
    assert.same({ ok = true }, project:eval(QUOTE))
  end)

  it("ignores a callback with another state, and gives up in time", function()
    set_up()
    authority.callback = { state = "another" }
    local login = project:run { "login", "acme", "--timeout", "200ms", env = { BROWSER = "curl -sL" } }
    t.assert_contains("nobody approved the sign-in", login:exits(1).stderr)
    assert.equal(0, authority.server:count "/token")
  end)

  for message, change in pairs {
    ["its `iss` names another issuer"] = { callback = { iss = "https://other.test" } },
    ["its `iss` is missing"] = { callback = { iss = false } },
    ["did not approve the sign-in: access_denied"] = { callback = { code = false, error = "access_denied" } },
    ["names another, https://other.test"] = { metadata = { issuer = "https://other.test" } },
    ["does not offer PKCE"] = { metadata = { code_challenge_methods_supported = false } },
    ["not a usable URL"] = { metadata = { authorization_endpoint = "file:///authorize" } },
    ["needs HTTPS"] = { metadata = { authorization_endpoint = "http://other.test/authorize" } },
    ["a name or password"] = {
      metadata = { authorization_endpoint = "https://bank.test@other.test/authorize" },
    },
    ["client_id: ID"] = { metadata = { registration_endpoint = false } },
  } do
    it("stops with: " .. message, function()
      set_up()
      authority.callback, authority.metadata = change.callback or {}, change.metadata or {}
      local login = change.callback and authority:login() or project:run "login acme --no-browser"
      assert.not_equal(0, login.status)
      t.assert_contains(message, login.stderr)
      assert.equal(0, authority.server:count "/token")
    end)
  end

  it("uses a configured client and scopes", function()
    set_up(
      '{oauth: {client_id: mine, client_secret: "${SECRET}", scopes: [a, b]}}',
      nil,
      { env = { SECRET = "hunter2" } }
    )
    authority.clients.mine = {}
    authority.metadata.scopes_supported = { "a", "b", "offline_access" }
    authority:login():ok()
    assert.equal("a b offline_access", authority.approvals[1].scope)
    assert.equal("Basic bWluZTpodW50ZXIy", select(2, last_token_request()))

    authority.metadata.token_endpoint_auth_methods_supported = { "client_secret_post" }
    authority:login():ok()
    t.assert_fields({ client_id = "mine", client_secret = "hunter2" }, (last_token_request()))
    assert.equal(0, authority.server:count "/register")
    t.assert_contains("SECRET", project:run({ "check", env = { SECRET = false } }):exits(2).stderr)
  end)

  it("uses a metadata document where the server takes one", function()
    local document = "https://client.test/ration.json"
    set_up(("{oauth: {client_metadata_url: %q}}"):format(document))
    authority.clients[document] = {}
    authority:login():ok()
    authority.metadata.client_id_metadata_document_supported = true
    authority:login():ok()
    assert.same({ "client-1", document }, t.pluck(authority.approvals, "client_id"))
  end)

  it("is told the issuer of an API that names none", function()
    set_up()
    server.handler = { status = 404 }
    t.assert_contains("issuer: URL", authority:login():exits(1).stderr)
    project:provider "auth: {oauth: {issuer: $URL2}}"
    authority:login():ok()
  end)

  it("explains mistakes in the settings without quoting them", function()
    for auth, message in pairs {
      ["{bearer: hunter2}"] = "takes a key in `auth`",
      ["hunter2"] = "or the word oauth",
      ["{oauth: {client_id: a, client_secert: hunter2}}"] = "did you mean `client_secret`?",
      ["{oauth: {client_secret: hunter2}}"] = "needs a `client_id`",
      ["{oauth: {issuer: hunter2}}"] = "must be a URL",
    } do
      set_up(auth)
      local said = authority:login():exits(2).stderr
      t.assert_contains(message, said)
      t.assert_lacks("hunter2", said)
    end
  end)

  it("takes the answer only as a GET, and then stops listening", function()
    set_up()
    authority.on_token = { hang = true }
    local login = project:start { "login", "acme", "--no-browser" }
    local answer = authority:approve(login:wait_for "(http%S+/authorize%S+)\n")
    local function visit(...)
      return Process.start({ "curl", "-q", "--silent", "--include", "--noproxy", "*", answer, ... }, {})
    end
    assert.matches("405.*Allow: GET, HEAD", visit("--data", "x"):ok().stdout)
    assert.matches("200.*Cache%-Control: no%-store.*has the answer", visit():ok().stdout)
    local exchange = t.wait_for(function()
      local last = authority.server.requests[#authority.server.requests]
      return last.path == "/token" and last
    end)
    visit():exits(7)
    exchange:answer(authority:grant(exchange))
    login:ok()
  end)

  it("registers for the grants that there are, and anew if the secret expires", function()
    signed_in()
    authority:login():ok()
    assert.equal(1, authority.server:count "/register")

    set_up()
    authority.metadata.grant_types_supported = { "authorization_code" }
    authority.registration = { client_secret = "hunter2", client_secret_expires_at = 1900000000 }
    authority:login():ok()
    assert.same({ "authorization_code" }, authority.server.requests[2].json.grant_types)
    authority:login():ok()
    assert.same({ "client-1", "client-2" }, t.pluck(authority.approvals, "client_id"))
  end)

  it("keeps the scopes that were granted unasked when it asks for more", function()
    set_up()
    project:provider("auth: {oauth: {issuer: $URL2}}" .. OPERATIONS)
    local challenge = 'Bearer error="insufficient_scope", scope="write"'
    server.handler = { ["/quote"] = { status = 403, headers = { ["WWW-Authenticate"] = challenge } } }
    authority.on_token = { json = { access_token = "an-access-token", scope = "read" } }
    authority:login():ok()
    project:error_of(QUOTE)
    authority:login():ok()
    assert.same({ [2] = "read write" }, { authority.approvals[1].scope, authority.approvals[2].scope })
  end)

  it("replaces a damaged sign-in", function()
    signed_in()
    project:write(token_file(), '{"access_')
    assert_told_to_log_in(project:error_of(QUOTE))
    authority:login():ok()
    assert.same({ ok = true }, project:eval(QUOTE))
  end)

  it("adds the scope that a call lacked, but asks for it only once", function()
    local challenge = 'Basic realm="a, b", Bearer error="insufficient_scope", scope="write"'
    signed_in { status = 403, headers = { ["WWW-Authenticate"] = challenge } }
    local failure = project:error_of(QUOTE)
    assert.equal("forbidden", failure.code)
    t.assert_contains("needs the scope `write`; run `ration login acme`", failure.message)
    authority:login():ok()
    assert.equal("read write", authority.approvals[2].scope)
    t.assert_contains("was not granted", project:error_of(QUOTE).message)
    assert.equal(0, authority:refreshes())
  end)
end)

describe("ration logout", function()
  it("removes and revokes the tokens, also for a script that is running", function()
    signed_in { { hang = true }, "{}" }
    local sent = server:count()
    local script = project:start_script("acme.quote {}; " .. QUOTE)
    local request = server:wait_for(sent + 1)
    t.assert_contains("Signed out of acme.", project:run("logout acme"):ok().stderr)
    assert.is_nil(token_file())
    assert.truthy(authority.refresh_tokens[last_token_request().token])
    request:answer "{}"
    t.assert_contains("you are not signed in", script:exits(1).stderr)
    t.assert_contains("were not signed in", project:run("logout acme"):ok().stderr)
  end)
end)

describe("a token", function()
  it("is refreshed before it ends, also while a call waits for a limit", function()
    signed_in()
    project:provider "auth: oauth\noperations: {quote: {get: /quote}}\nlimits: {slow: {max: 1, within: 2h}}"
    project:eval("for n = 1, 3 do acme.quote { n = n } end", "--wait 3h")
    assert.same({ 3, 0, 2 }, { server:count "/quote", server:count(401), authority:refreshes() })
  end)

  it("is refreshed once for a crowd of rejected calls", function()
    signed_in()
    authority.access_tokens = {}
    assert.equal(
      8,
      project:eval "return #ration.map({1,2,3,4,5,6,7,8}, function(n) return acme.quote { n = n } end)"
    )
    assert.equal(1, authority:refreshes())
  end)

  it("is refreshed for a call that is not safe, which pays once", function()
    signed_in()
    authority.access_tokens = {}
    project:eval "acme.order {}"
    assert.same({ 2, 9 }, { server:count "/order", project:quota().credits.left })
  end)

  it("is refreshed once by processes that are rejected together", function()
    signed_in(nil, { real_clock = true })
    authority.access_tokens, authority.on_token = {}, { hang = true }
    local asked = authority.server:count()
    local scripts = { project:start_script(QUOTE), project:start_script(QUOTE), project:start_script(QUOTE) }
    t.wait_for(function()
      return server:count(401) == 3
    end, "three rejections")
    local request = authority.server:wait_for(asked + 1)
    authority.on_token = nil
    request:answer(authority:grant(request))
    for _, script in ipairs(scripts) do
      assert.same({ ok = true }, script:json())
    end
    assert.equal(1, authority:refreshes())

    authority.access_tokens = {}
    assert.same({ ok = true }, project:eval(QUOTE), "the new refresh token was kept")
  end)

  it("is saved and unlocked before Ctrl-Z stops the process that refreshes it", function()
    signed_in(nil, { real_clock = true })
    authority.access_tokens, authority.on_token = {}, { hang = true }
    local request_count = authority.server:count()
    local script, pid = job_control.start_script(project, QUOTE)
    local request = authority.server:wait_for(request_count + 1)
    uv.kill(pid, "sigtstp")
    t.sleep(0.2)
    assert.is_false(job_control.is_stopped(pid))
    request:answer(authority:grant(request))
    job_control.wait_until_stopped(pid)
    assert.same({ ok = true }, project:eval(QUOTE))
    job_control.continue_process(pid)
    assert.same({ ok = true }, script:json())
    assert.equal(1, authority:refreshes())
  end)

  it("holds up no other provider while it is refreshed", function()
    signed_in()
    local other = project:serve()
    project:write(
      "ration.yaml",
      project:read "ration.yaml" .. "  other: {url: $URL3, operations: {ping: {get: /}}}\n"
    )
    project.clock:skip(3600)
    authority.on_token = { hang = true }
    local asked = authority.server:count()
    local script = project:start_script [[
      return ration.map({ 1, 2 }, function(task)
        for n = 1, task == 2 and 3 or 0 do ration.api("other").ping { n = n } end
        return task == 2 or acme.quote({}).ok
      end)]]
    local request = authority.server:wait_for(asked + 1)
    other:wait_for(3)
    request:answer(authority:grant(request))
    assert.same({ true, true }, script:json())
  end)

  it("is saved even if the script has ended by the time it comes", function()
    signed_in(nil, { real_clock = true })
    authority.access_tokens, authority.on_token = {}, { hang = true }
    local asked = authority.server:count()
    local script = project:start_script(QUOTE)
    local request = authority.server:wait_for(asked + 1)
    script:signal "sigint"
    t.sleep(0.1)
    request:answer(authority:grant(request))
    script:exits(130)
    assert.same({ ok = true }, project:eval(QUOTE))
    assert.equal(1, authority:refreshes())
  end)

  it("gets one refresh from a server that takes none, and then the command to run", function()
    signed_in { status = 401 }
    assert_told_to_log_in(project:error_of("pcall(acme.quote, {}); " .. QUOTE))
    assert.same({ 3, 1 }, { server:count "/quote", authority:refreshes() })
  end)

  it("costs no more calls once the sign-in has been revoked", function()
    signed_in()
    authority.access_tokens, authority.refresh_tokens = {}, {}
    assert_told_to_log_in(project:error_of(QUOTE))
    assert_told_to_log_in(project:error_of(QUOTE))
    assert.same({ 1, 1 }, { server:count "/quote", authority:refreshes() })
  end)

  for _, code in ipairs { "unsupported_grant_type", "invalid_scope", "invalid_target" } do
    it("whose refresh gets " .. code .. " needs a new login", function()
      signed_in()
      authority.on_token = { status = 400, json = { error = code } }
      project.clock:skip(3600)
      assert_told_to_log_in(project:error_of(QUOTE))
    end)
  end

  it("is not refreshed before the date in Retry-After, even without a Date", function()
    signed_in()
    local date = os.date("!%a, %d %b %Y %T GMT", os.time() + 7200)
    authority.on_token = { status = 503, headers = { Date = false, ["Retry-After"] = date } }
    project.clock:skip(3600)
    t.assert_between(7100, 7200, project:error_of(QUOTE).retry_after)
    assert.equal(1, authority:refreshes())
  end)

  it("that cannot be refreshed lasts to its end", function()
    set_up()
    authority.gives_refresh_tokens = false
    authority:login():ok()
    project.clock:skip(3560)
    assert.same({ ok = true }, project:eval(QUOTE))
    project.clock:skip(40)
    assert_told_to_log_in(project:error_of(QUOTE))
    assert.equal(1, server:count "/quote")
  end)

  it("outlasts a 503 from either server", function()
    local busy = { status = 503, headers = { ["Retry-After"] = 7 } }
    signed_in { busy, "{}" }
    project:eval(QUOTE)
    assert.equal(0, authority:refreshes())

    authority.on_token = busy
    project.clock:skip(3540)
    t.assert_contains("warning: acme: the sign-in is kept", project:script(QUOTE):ok().stderr)
    project.clock:skip(60)
    t.assert_fields({ code = "service_unavailable", charged = false }, project:error_of(QUOTE))
    assert.equal(1 + 5, authority:refreshes())
    local gaps = authority.server:gaps()
    t.assert_waited(7, gaps[#gaps])

    local dates = { Date = t.http_date(1000), ["Retry-After"] = t.http_date(1040) }
    authority.on_token = { status = 503, headers = dates }
    project:error_of(QUOTE)
    gaps = authority.server:gaps()
    t.assert_waited(40, gaps[#gaps])
    authority.on_token = nil
    project:eval(QUOTE)
  end)

  it("goes to no other origin, by redirect or by configuration", function()
    set_up()
    local other = project:serve()
    server.handler = authority:guard(server, { status = 302, headers = { Location = other.url .. "/quote" } })
    authority:login():ok()
    project:eval(QUOTE)
    assert.is_nil(other.requests[1].headers.authorization)

    for _, change in ipairs { "url: $URL3", "hosts: {more: $URL3}", "account: second" } do
      project:provider(change .. "\nauth: oauth" .. OPERATIONS)
      assert_told_to_log_in(project:error_of(QUOTE))
    end
    assert.same({ 1, 1 }, { server:count "/quote", other:count() })
  end)

  it("is in no output and in no file but its own, even if the servers echo it", function()
    signed_in(function(request)
      return {
        status = request.path == "/quote" and 400 or 200,
        json = { message = request.headers.authorization },
      }
    end)
    local said = project:script("acme.facts {}; " .. QUOTE):exits(1).stderr
    project.clock:skip(3600)
    authority.on_token = function(request)
      return { status = 400, json = { error = "invalid_request", error_description = request.body } }
    end
    said = said .. project:script(QUOTE):exits(1).stderr .. authority:login():exits(1).stderr
    assert.equal(4, select(2, said:gsub("%[redacted%]", "")))
    for _, file in ipairs(dir.getallfiles(project.home)) do
      said = said .. (file ~= token_file() and t.read(file) or "")
    end
    assert.is_nil(said:match "secret%+%d%d%d" or said:match "secret%%2B%d%d%d")
  end)
end)

describe("the cache", function()
  it("lasts through a refresh, needs no token, and is not shared with the next sign-in", function()
    local source = "return acme.facts:fetch({}).source"
    signed_in()
    assert.equal("network", project:eval(source))
    project.clock:skip(3600)
    assert.equal("cache", project:eval(source, "--offline"))
    assert.equal("not_recorded", project:error_of(QUOTE, "--offline").code)
    assert.equal("cache", project:eval(source))
    assert.equal(0, authority:refreshes())
    project:eval(QUOTE)
    assert.same({ 1, "cache" }, { authority:refreshes(), project:eval(source) })
    authority:login():ok()
    assert.equal("network", project:eval(source))
  end)
end)

describe("a run that the end of its sign-in stopped", function()
  it("resumes after a login, and needs no token for what it has", function()
    signed_in(function()
      authority.access_tokens, authority.refresh_tokens = {}, {}
    end)
    project:script("acme.facts {}; " .. QUOTE):exits(1)
    project:run("logout acme"):ok()
    t.assert_contains("acme.quote: you are not signed in", project:run("resume"):exits(1).stderr)
    authority:login():ok()
    assert.same({ ok = true }, project:run("resume"):json())
    assert.equal(1, server:count "/facts")
  end)
end)
