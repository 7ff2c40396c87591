-- The reference as plain text, for `help`.
local reference = require "ration.reference"

local library = reference.built_in()

---@param text string Markdown.
---@return string
local function plain(text)
  return (
    text
      :gsub("```%a*\n(.-)\n```", function(code)
        return "  " .. code:gsub("\n", "\n  ")
      end)
      :gsub("([^\n])\n(%S)", "%1 %2")
      :gsub("%[([%w ]+)%]%(%.%./([%w_]+%.md)[^)]*%)", "docs/%2")
  )
end

---@param lines string[]
---@param slots ration.reference.Slot[]
---@param prefix? string
local function add_slots(lines, slots, prefix)
  for _, slot in ipairs(slots) do
    local label = ((prefix or "") .. slot.name):gsub(" $", "")
    lines[#lines + 1] = ("  %s: %s  %s"):format(label, slot.type, slot.text):gsub(" +$", "")
  end
end

---@param lines string[]
---@param declared ration.reference.Type
local function add_members(lines, declared)
  add_slots(lines, declared.fields)
  for _, entry in ipairs(declared.functions) do
    lines[#lines + 1] = ("  %s  %s"):format(reference.signature(entry), reference.summary(entry.text))
  end
end

---@param entry ration.reference.Function
---@return string
local function function_help(entry)
  local lines = { reference.signature(entry), "", plain(entry.text), "" }
  add_slots(lines, entry.params)
  add_slots(lines, entry.returns, "returns ")
  for _, used in ipairs(reference.types_used(library, entry)) do
    lines[#lines + 1] = "\n" .. used.name .. (used.base and ": " .. used.base or "")
    lines[#lines + 1] = used.text ~= "" and "  " .. plain(used.text):gsub("\n", "\n  ") or nil
    add_members(lines, used)
  end
  return table.concat(lines, "\n")
end

---@param owner ration.reference.Type A module or a class.
---@return string
local function owner_help(owner)
  local lines = { owner.name, "", owner.text ~= "" and plain(owner.text) .. "\n" or nil }
  add_members(lines, owner)
  return table.concat(lines, "\n")
end

---What the annotations say of a module, function or object of the library, or nil if `subject` is none.
---@param subject any The value itself, or its name, such as "rows.sort".
---@param method? string Of the object.
---@return string?
local function help(subject, method)
  local owner, entry = reference.find(subject)
  if not owner then
    owner, entry = reference.class_of(subject, method)
  end
  return entry and function_help(entry) or owner and owner_help(owner)
end

return help
