-- ration.map: applies a function to each item of a list, using a bounded pool of tasks.
local core = require "ration.core"

local OPTIONS = { "concurrency", "on_error" }
local DEFAULT_CONCURRENCY = 16

---@param message string
---@param ... any
local function raise_invalid_input(message, ...)
  core.raise("invalid_input", message:format(...))
end

--- Returns the length of `items`. Raises unless it is a sequence, since other keys would be skipped silently.
---@param items any
---@return integer
local function count_items(items)
  if type(items) ~= "table" then
    raise_invalid_input("ration.map takes a list, not %s", type(items))
  end
  local count = #items
  local key_count = 0
  for key in pairs(items) do
    key_count = key_count + 1
    if math.type(key) ~= "integer" or key < 1 or key > count then
      raise_invalid_input(
        "ration.map takes a list without names or holes, but this table has the key `%s`",
        key
      )
    end
  end
  if key_count < count then
    raise_invalid_input "ration.map takes a list without holes, but this one has a nil in it"
  end
  return count
end

---@param options ration.MapOptions
---@return integer concurrency
---@return boolean collects_errors
local function read_options(options)
  core.check_options(options, OPTIONS)
  local concurrency = math.tointeger(options.concurrency or DEFAULT_CONCURRENCY) or 0
  if concurrency < 1 then
    raise_invalid_input "concurrency must be a whole number, 1 or more"
  end
  local on_error = options.on_error or "raise"
  if on_error ~= "raise" and on_error ~= "collect" then
    raise_invalid_input('on_error must be "raise" or "collect", not `%s`', on_error)
  end
  return concurrency, on_error == "collect"
end

--- Runs `work` in `count` tasks and waits for all of them. The first error cancels the others and is re-raised.
---@param count integer
---@param work fun()
local function run_workers(count, work)
  local workers = {} ---@type ration.Task[]
  local failed_worker ---@type ration.Task?

  ---@param worker_index integer
  local function run_worker(worker_index)
    local ok, error_value = xpcall(work, core.note_trace)
    if ok then
      return
    end
    core.checkpoint()
    failed_worker = workers[worker_index]
    for _, worker in ipairs(workers) do
      if worker ~= failed_worker then
        worker:cancel()
      end
    end
    error(error_value, 0)
  end

  for worker_index = 1, count do
    workers[worker_index] = core.spawn_attended(run_worker, worker_index)
  end
  for _, worker in ipairs(workers) do
    if not pcall(worker.wait, worker) then
      core.checkpoint()
    end
  end
  if failed_worker then
    failed_worker:wait()
  end
end

--- Wraps `transform` to append its errors to `failures`. An error that terminates the run is re-raised.
---@param transform fun(item: any, index: integer): any
---@param failures ration.Failure[]
---@return fun(item: any, index: integer): any
local function wrap_collecting_errors(transform, failures)
  return function(item, index)
    local ok, result = xpcall(transform, core.note_trace, item, index)
    if ok then
      return result
    end
    core.checkpoint()
    if core.ends_run(result) then
      error(result, 0)
    end
    failures[#failures + 1] = { index = index, item = item, error = result }
  end
end

---@param failures ration.Failure[]
---@param count integer
local function report_failures(failures, count)
  table.sort(failures, function(a, b)
    return a.index < b.index
  end)
  if failures[1] then
    core.log(("warning: %d of %d items failed; the first:"):format(#failures, count), failures[1].error)
  end
end

---@param items any[]
---@param transform fun(item: any, index?: integer): any
---@param options? ration.MapOptions
---@return any[] results
---@return ration.Failure[]? failures
local function map(items, transform, options)
  local count = count_items(items)
  local concurrency, collects_errors = read_options(options or {})
  if type(transform) ~= "function" and not (getmetatable(transform) or {}).__call then
    raise_invalid_input("ration.map takes a function, not %s", type(transform))
  end
  local results, failures, started_count = core.new_array(count), core.new_array(0), 0

  -- A callable table gets only the item, since an operation would treat the index as its options.
  local apply = type(transform) == "function" and transform or function(item)
    return transform(item)
  end
  apply = collects_errors and wrap_collecting_errors(apply, failures) or apply

  local map_id = core.begin_map()
  run_workers(math.min(concurrency, count), function()
    while started_count < count do
      core.begin_item(map_id, started_count + 1)
      started_count = started_count + 1
      local index = started_count
      local result = apply(items[index], index)
      results[index] = result == nil and core.null or result
    end
  end)
  if not collects_errors then
    return results
  end
  report_failures(failures, count)
  return results, failures
end

return core.keep_caller(map)
