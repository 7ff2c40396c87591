-- Wraps operations and ration.http to accept and return placeholders. The C runtime sees a placeholder only as
-- `placeholder.MARKER`: in the arguments of a call, and as the data of a response that was not fetched.
local core = require "ration.core"
local files = require "ration.plan.files"
local placeholder = require "ration.plan.placeholder"
local ration = require "ration"

local MARKER = placeholder.MARKER

---@param value any
---@return any
local function encode_placeholders(value)
  if placeholder.is_placeholder(value) then
    return placeholder.format(value)
  elseif not placeholder.find_nested(value) then
    return value
  end
  local copy = {}
  for key, member in pairs(value) do
    copy[key] = encode_placeholders(member)
  end
  return copy
end

---@param name string
---@return ration.plan.Placeholder
local function create_response_placeholder(name)
  return placeholder.new("a reply of " .. name)
end

---@param name string
---@param arguments any
---@return any
local function prepare_arguments(name, arguments)
  if placeholder.find_nested(arguments) then
    placeholder.record_uncertainty(("calls %s with arguments that are not known yet"):format(name), "guess")
  end
  return encode_placeholders(arguments)
end

---@param name string
---@param response table
---@return table
local function fill_unsent_response(name, response)
  if response.data == MARKER then
    local unknown = create_response_placeholder(name)
    for field in ("data headers status url age next trimmed next_offset"):gmatch "%S+" do
      response[field] = unknown
    end
  end
  return response
end

---@param name string
---@param options any
---@param result any The response, or only its data.
local function track_download(name, options, result)
  local is_unsent = result == MARKER or type(result) == "table" and result.data == MARKER
  if is_unsent and type(options) == "table" and options.download then
    files.mark_unknown(options.download, create_response_placeholder(name))
  end
end

---@param name string
local function record_unknown_pages(name)
  placeholder.record_uncertainty(
    ("%s may have more pages than the first, which is not fetched"):format(name),
    "guess"
  )
end

-- By operation method, the function that replaces markers in its result with placeholders.
---@type table<string, fun(name: string, result: any, has_pages: boolean): any>
local RESULT_CONVERTERS = { fetch = fill_unsent_response }

function RESULT_CONVERTERS.__call(name, data)
  return data == MARKER and create_response_placeholder(name) or data
end

function RESULT_CONVERTERS.text(name, text, has_pages)
  if not text:find(MARKER, 1, true) then
    return text
  elseif has_pages then
    record_unknown_pages(name)
  end
  return create_response_placeholder(name)
end

function RESULT_CONVERTERS.all(name, rows, has_pages)
  for _, row in ipairs(rows) do
    if row == MARKER then
      return RESULT_CONVERTERS.text(name, row, has_pages)
    end
  end
  return rows
end

function RESULT_CONVERTERS.each(name, next_row)
  return function()
    local row = next_row()
    while row == MARKER do
      placeholder.record_use(create_response_placeholder(name), "loops over")
      row = next_row()
    end
    return row
  end
end

local operations = debug.getregistry()["ration.operation"]
for method, convert_result in pairs(RESULT_CONVERTERS) do
  local call = operations[method]
  operations[method] = core.keep_caller(function(operation, arguments, options)
    local name = tostring(operation)
    local result = call(operation, prepare_arguments(name, arguments), prepare_arguments(name, options))
    track_download(name, options, result)
    return convert_result(name, result, core.has_pages(operation))
  end)
end

local http = ration.http
ration.http = core.keep_caller(function(request)
  local has_provider = not (type(request) == "table" and placeholder.is_placeholder(request.url))
  local encoded_request = prepare_arguments("ration.http", request)
  local response = has_provider and http(encoded_request) or { data = MARKER }
  track_download("ration.http", request, response)
  return fill_unsent_response("ration.http", response)
end)
