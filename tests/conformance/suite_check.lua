-- The client scenarios of the official conformance suite.
local Process = require "support.process"
local dir = require "pl.dir"
local files = require "support.files"
local t = require "support"
local tablex = require "pl.tablex"

local SUITE = assert(os.getenv "PEERS", "use `make conformance`") .. "/node_modules/.bin/conformance"

-- How many different checks each scenario passes. A client that did nothing would fail none, but fall short here.
local RUNS = {
  {
    arguments = { "--requirements", "2026-07-28" },
    scenarios = 32,
    checks = {
      ["auth/authorization-server-migration"] = 14,
      ["auth/basic-cimd"] = 10,
      ["auth/iss-normalized"] = 8,
      ["auth/iss-not-advertised"] = 12,
      ["auth/iss-supported"] = 12,
      ["auth/iss-supported-missing"] = 8,
      ["auth/iss-unexpected"] = 8,
      ["auth/iss-wrong-issuer"] = 8,
      ["auth/metadata-default"] = 16,
      ["auth/metadata-issuer-mismatch"] = 3,
      ["auth/metadata-var1"] = 16,
      ["auth/metadata-var2"] = 16,
      ["auth/metadata-var3"] = 16,
      ["auth/offline-access-not-supported"] = 12,
      ["auth/offline-access-scope"] = 13,
      ["auth/pre-registration"] = 10,
      ["auth/resource-mismatch"] = 2,
      ["auth/scope-from-scopes-supported"] = 12,
      ["auth/scope-from-www-authenticate"] = 12,
      ["auth/scope-omitted-when-undefined"] = 12,
      ["auth/scope-retry-limit"] = 11,
      ["auth/scope-step-up"] = 14,
      ["auth/token-endpoint-auth-basic"] = 17,
      ["auth/token-endpoint-auth-none"] = 17,
      ["auth/token-endpoint-auth-post"] = 17,
      ["http-custom-headers"] = 5,
      ["http-invalid-tool-headers"] = 5,
      ["http-standard-headers"] = 1,
      ["json-schema-ref-no-deref"] = 1,
      ["request-metadata"] = 5,
      ["sep-2322-client-request-state"] = 5,
      ["tools_call"] = 2,
    },
  },
  {
    -- Of 18: Ration runs unattended, so it offers no elicitation.
    arguments = { "--requirements", "2025-11-25" },
    scenarios = 17,
    checks = {
      ["auth/basic-cimd"] = 10,
      ["auth/metadata-default"] = 15,
      ["auth/metadata-var1"] = 15,
      ["auth/metadata-var2"] = 15,
      ["auth/metadata-var3"] = 15,
      ["auth/pre-registration"] = 10,
      ["auth/scope-from-scopes-supported"] = 11,
      ["auth/scope-from-www-authenticate"] = 11,
      ["auth/scope-omitted-when-undefined"] = 11,
      ["auth/scope-retry-limit"] = 10,
      ["auth/scope-step-up"] = 12,
      ["auth/token-endpoint-auth-basic"] = 16,
      ["auth/token-endpoint-auth-none"] = 16,
      ["auth/token-endpoint-auth-post"] = 16,
      ["initialize"] = 1,
      ["sse-retry"] = 3,
      ["tools_call"] = 2,
    },
  },
  {
    arguments = { "--suite", "backcompat" },
    scenarios = 2,
    checks = {
      ["auth/2025-03-26-oauth-endpoint-fallback"] = 4,
      ["auth/2025-03-26-oauth-metadata-backcompat"] = 9,
    },
  },
}

local function read_results(folder)
  local result = { passed = {}, faults = {}, stderr = files.read(folder .. "/stderr.txt") }
  for _, check in ipairs(t.json.decode(files.read(folder .. "/checks.json"))) do
    if check.status == "SUCCESS" then
      result.passed[check.id] = true
    elseif check.status == "FAILURE" or check.status == "WARNING" then
      table.insert(result.faults, check.id .. ": " .. (check.errorMessage or check.description))
    end
  end
  return result
end

-- The suite starts every scenario at once. The lock has the clients take turns, since one of them is timed.
local function run_suite(arguments)
  local folder, results = files.temporary_folder(), {}
  local client = ("flock %s/lock tests/conformance/client"):format(folder)
  local command = { SUITE, "client", "--command", client, "--timeout", "300000", "--output-dir", folder }
  local suite = Process.start(tablex.insertvalues(command, arguments), { timeout = 360 }):wait()
  for _, file in ipairs(dir.getallfiles(folder, "*checks.json")) do
    local scenario = file:sub(#folder + 2):match "^(.*)%-%d+%-%d+%-%d+T"
    results[scenario] = read_results(file:match "(.*)/")
  end
  return results, suite.stdout
end

for _, run in ipairs(RUNS) do
  describe(run.arguments[2], function()
    local results, summary

    setup(function()
      results, summary = run_suite(run.arguments)
    end)

    it(("passes %d scenarios by the suite's own summary"):format(run.scenarios), function()
      assert.equal(run.scenarios, select(2, summary:gsub("\n✓ ", "")), summary)
      assert.equal(run.scenarios, tablex.size(run.checks))
    end)

    for scenario, count in tablex.sort(run.checks) do
      it(scenario, function()
        local result = assert(results[scenario], "the suite did not run it")
        assert.same({}, result.faults, result.stderr)
        assert.equal(count, tablex.size(result.passed), result.stderr)
        t.assert_lacks("lua5.4:", result.stderr or "") -- the driver has met a crash or a hang
      end)
    end
  end)
end
