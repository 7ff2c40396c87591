-- A scripted OAuth authorization server, which checks what a real one would. Refresh tokens are good once.
--
--   local authority = Authority.new(project)
--   server.handler = authority:guard(server, handler)   -- publishes the metadata, and wants a live token
--   authority:login()                                   -- `ration login acme`, approved in a "browser"
--
-- Fields that a test may set: metadata (additions; false removes a member), lifetime (seconds, or false),
-- gives_refresh_tokens, clients (by id), callback (additions to the redirect's query), registration (additions to
-- a new client), on_token (a handler that answers in place of the token endpoint).
local http = require "support.http"
local tablex = require "pl.tablex"

local Authority = {}
Authority.__index = Authority

local function output_of(command)
  local pipe <close> = assert(io.popen(command))
  return pipe:read "a"
end

local function code_challenge(verifier)
  assert(verifier:match "^[%w_-]+$" and #verifier >= 43)
  local digest =
    output_of(("printf %%s '%s' | openssl dgst -sha256 -binary | basenc --base64url"):format(verifier))
  return digest:match "^[%w_-]+"
end

local function encode_query(values)
  local parts = {}
  for name, value in pairs(values) do
    parts[#parts + 1] = value
        and name .. "=" .. value:gsub("%W", function(byte)
          return ("%%%02X"):format(byte:byte())
        end)
      or nil
  end
  return table.concat(parts, "&")
end

local function refusal(code)
  return { status = 400, json = { error = code } }
end

-- Every secret is kept in `secrets`, for tests to search for.
local function mint(self, kind)
  table.insert(self.secrets, ("%s/secret+%03d"):format(kind, #self.secrets + 1))
  return self.secrets[#self.secrets]
end

local function metadata(self)
  local document = {
    issuer = self.url,
    authorization_endpoint = self.url .. "/authorize",
    token_endpoint = self.url .. "/token",
    registration_endpoint = self.url .. "/register",
    revocation_endpoint = self.url .. "/revoke",
    code_challenge_methods_supported = { "S256" },
    authorization_response_iss_parameter_supported = true,
  }
  for name, value in pairs(self.metadata) do
    document[name] = value or nil
  end
  return { json = document }
end

local function register(self, request)
  local id = "client-" .. self.server:count "/register"
  self.clients[id] = { redirect_uri = request.json.redirect_uris[1], scope = request.json.scope }
  return { status = 201, json = tablex.union({ client_id = id }, self.registration) }
end

-- Where the browser is sent once the user has approved at `url`.
function Authority:approve(url)
  local query = http.parse_query(url:match "%?(.*)")
  local client = assert(self.clients[query.client_id], "an unknown client")
  assert(query.redirect_uri == (client.redirect_uri or query.redirect_uri), "an unregistered redirect")
  assert(query.response_type == "code" and query.code_challenge_method == "S256")
  for scope in (client.redirect_uri and query.scope or ""):gmatch "%S+" do
    assert((" %s "):format(client.scope):find(" " .. scope .. " ", 1, true), "an unregistered scope")
  end
  table.insert(self.approvals, query)
  local code = mint(self, "code")
  self.codes[code] = query
  return query.redirect_uri
    .. "?"
    .. encode_query(tablex.union({ code = code, state = query.state, iss = self.url }, self.callback))
end

local function take_grant(self, form)
  local grants = form.code and self.codes or self.refresh_tokens
  local key = form.code or form.refresh_token
  local grant = grants[key]
  grants[key] = nil
  local is_proven = grant
    and (
      form.grant_type == "refresh_token"
      or code_challenge(form.code_verifier) == grant.code_challenge
        and form.redirect_uri == grant.redirect_uri
    )
  return is_proven and form.resource == grant.resource and grant
end

-- The token endpoint's usual answer.
function Authority:grant(request)
  local grant = take_grant(self, http.parse_query(request.body))
  if not grant then
    return refusal "invalid_grant"
  end
  local answer =
    { token_type = "Bearer", access_token = mint(self, "access"), expires_in = self.lifetime or nil }
  self.access_tokens[answer.access_token] =
    { scope = grant.scope or "", ends = self.server:now() + (self.lifetime or math.huge) }
  if self.gives_refresh_tokens then
    answer.refresh_token = mint(self, "refresh")
    self.refresh_tokens[answer.refresh_token] = grant
  end
  return { json = answer }
end

function Authority.new(project)
  local self = setmetatable({
    project = project,
    metadata = {},
    callback = {},
    registration = {},
    lifetime = 3600,
    gives_refresh_tokens = true,
    clients = {},
    approvals = {}, -- the query of each
    codes = {},
    access_tokens = {},
    refresh_tokens = {},
    secrets = {},
  }, Authority)
  self.server = project:serve {
    ["/.well-known/oauth-authorization-server"] = function()
      return metadata(self)
    end,
    ["POST /register"] = function(request)
      return register(self, request)
    end,
    ["/authorize"] = function(request)
      return { status = 302, headers = { Location = self:approve(request.target) } }
    end,
    ["POST /token"] = function(request)
      return self.on_token or self:grant(request)
    end,
    ["POST /revoke"] = "{}",
  }
  self.url = self.server.url
  return self
end

-- What the request's token was granted for, if it is a live one.
function Authority:grant_of(request)
  local grant = self.access_tokens[(request.headers.authorization or ""):match "^Bearer (.+)"]
  return grant and self.server:now() < grant.ends and grant
end

-- A handler for `server` that passes requests with a live token on to `inner`.
function Authority:guard(server, inner)
  local challenge = ('Bearer resource_metadata="%s/.well-known/oauth-protected-resource"'):format(server.url)
  return {
    ["/.well-known/oauth-protected-resource"] = {
      json = { resource = server.url, authorization_servers = { self.url }, scopes_supported = { "read" } },
    },
    ["*"] = function(request)
      if self:grant_of(request) then
        return inner
      end
      return {
        status = 401,
        headers = { ["WWW-Authenticate"] = challenge },
        json = { error = "invalid_token" },
      }
    end,
  }
end

-- How many refreshes were asked for.
function Authority:refreshes()
  return #tablex.filter(self.server.requests, function(request)
    return request.body:find "grant_type=refresh_token"
  end)
end

-- Runs `ration login` to its end, with curl as the user's browser.
function Authority:login(provider)
  return self.project:run { "login", provider or "acme", env = { BROWSER = "curl -sL" } }
end

return Authority
