-- Escapes text and JSON for inclusion in HTML.
local json = require "ration.json"

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

local markup = {}

---Fills a template. Each value is escaped, for an element or an attribute in double quotes.
---@param template string A format string.
---@param ... string|number
---@return string
function markup.fill_template(template, ...)
  local values = { ... }
  for index, value in ipairs(values) do
    values[index] = type(value) == "string" and value:gsub('[&<>"]', ENTITIES) or value
  end
  return template:format(table.unpack(values))
end

---Embeds `value` as JSON for the page's scripts. "<" is escaped so that the data cannot close the element.
---@param value table
---@return string
function markup.embed_json(value)
  return ('<script type="application/json">%s</script>'):format((json.encode(value):gsub("<", "\\u003c")))
end

return markup
