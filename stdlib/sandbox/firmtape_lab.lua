-- Mock of FirmTape's LAB. The prices are real; the balance, the jobs and their fields are synthetic. A job takes
-- JOB_SECONDS, and fails if it was started with `fail = true`.
local json = require "ration.json"
local kit = require "sandbox.kit"
local product = require "sandbox.firmtape.product"
local market_data = require "sandbox.firmtape.market_data"

local PRICES = { develop = 0, backtest = 1, optimize = 1, options = 10 }
local JOB_SECONDS = 30

local credits = 100
---@type { ends_at: number, price: integer, fails: boolean, status: string }[]
local jobs = {}

---@param now number
---@return boolean is_busy
local function update_current_job(now)
  local job = jobs[#jobs]
  if job and job.status == "running" and now >= job.ends_at then
    job.status, credits = job.fails and "failed" or "done", credits + (job.fails and job.price or 0)
  end
  return job ~= nil and job.status == "running"
end

---@param id integer?
---@return sandbox.Reply
local function get_job_status(id)
  local job = jobs[id]
  if not job then
    return product.create_error_response(404, "No such job")
  end
  local result = job.status == "done"
      and { return_pct = market_data.round_to_cents(kit.random("job" .. id)(-10, 15)) }
    or nil
  return { json = { id = "job-" .. id, status = job.status, credits = credits, result = result } }
end

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  local operation, is_busy = product.get_operation(request), update_current_job(request.now)
  local price = PRICES[operation]
  if operation == "status" then
    return get_job_status(tonumber((request.query.id or request.path):match "job%-(%d+)" or "0", 10))
  elseif not price then
    return product.create_error_response(404, "The stand-in has nothing at " .. request.path)
  elseif is_busy or credits < math.max(price, 1) then
    local rejection = is_busy and product.create_error_response(409, "One idea at a time")
      or product.create_error_response(402, "Out of credits")
    rejection.refused = true
    return rejection
  end
  local fails = request.body ~= "" and json.decode(request.body).fail == true
  credits = credits - price
  jobs[#jobs + 1] = { ends_at = request.now + JOB_SECONDS, price = price, fails = fails, status = "running" }
  return get_job_status(#jobs)
end
