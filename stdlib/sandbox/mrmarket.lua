-- Mock Mr. Market: an MCP server with the published limits and errors, and the `assumed` names.
local inject_fault = require "sandbox.mrmarket.faults"
local kit = require "sandbox.kit"
local mcp = require "sandbox.kit.mcp"
local results = require "sandbox.mrmarket.results"

local DAY = 86400

local per_minute_limit = kit.per(20, 60)
local DAILY_QUOTAS = { calls = 300, estimates = 4, sharedEstimates = 8 }
local USED_BY_OTHER_USERS = 2
local today, used = 0.0, {}

---@param now number
---@return table<string, integer> used By allowance, on the day of `now`.
local function refresh_usage(now)
  if now // DAY ~= today then
    today, used = now // DAY, { calls = 0, estimates = 0, sharedEstimates = USED_BY_OTHER_USERS }
  end
  return used
end

---@param name string
---@param arguments table<string, any>
---@param request sandbox.Request
---@return sandbox.Outcome? rejection
local function admit_call(name, arguments, request)
  local usage = refresh_usage(request.now)
  local wait = usage.calls >= DAILY_QUOTAS.calls and DAY - request.now % DAY or per_minute_limit(request.now)
  if wait then
    return results.create_error("rate_limited", "Too many calls.", math.ceil(wait))
  end
  usage.calls = usage.calls + 1
  if name == "get_analyst_estimates" then
    if usage.estimates >= DAILY_QUOTAS.estimates then
      return results.create_error("daily_allowance_used", "Your estimates for today are used up.")
    end
    usage.estimates, usage.sharedEstimates = usage.estimates + 1, usage.sharedEstimates + 1
  end
  return inject_fault(name, arguments)
end

---@type table<string, sandbox.Tool>
local tools = {
  about = {
    description = "What is left of today's allowances",
    run = function(_, request)
      local allowance = {}
      for name, limit in pairs(DAILY_QUOTAS) do
        allowance[name] = { limit = limit, remaining = limit - refresh_usage(request.now)[name] }
      end
      return { allowance = allowance }
    end,
  },
}
for _, group in ipairs { require "sandbox.mrmarket.financials", (require "sandbox.mrmarket.documents") } do
  for name, tool in pairs(group) do
    tool.run = results.catch_tool_errors(tool.run)
    tools[name] = tool
  end
end

return mcp.server { tools = tools, admit = admit_call }
