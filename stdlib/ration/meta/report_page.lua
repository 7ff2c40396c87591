---@meta _

---The input of the report renderers. All text is printable and unescaped.
---@class ration.report.Page
---@field title string
---@field subtitle? string
---@field warning? string
---@field blocks ration.report.Block[]

---Has the fields that its kind needs.
---@class ration.report.Block
---@field kind "heading"|"text"|"list"|"figures"|"table"|"chart"
---@field title? string
---@field note? string
---@field half? boolean
---@field level? integer
---@field texts? string[]
---@field figures? ration.report.FormattedFigure[]
---@field columns? ration.report.Column[]
---@field chart? ration.report.Chart

---A key figure.
---@class ration.report.FormattedFigure
---@field label string
---@field text string
---@field exact string
---@field change? string
---@field direction? "up"|"down"|"level"
---@field note? string
---@field trend? (number|false)[]
