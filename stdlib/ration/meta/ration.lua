---@meta ration

---@alias ration.Duration number|string Seconds, or text such as "1h30m".

---What a failed call raises. It prints as one line, and can be joined to text with `..`.
---@class ration.Error
---@field code string Such as "not_found" or "rate_limited".
---@field message string
---@field where? string The script's file and line.
---@field provider? string
---@field operation? string
---@field retryable boolean
---@field attempts integer
---@field charged boolean Whether the call was counted against a limit.
---@field status? integer
---@field provider_code? string
---@field limit? string
---@field retry_after? number Seconds.
---@field details? any
---@operator concat(string): string

---Trimming works on the reply's bytes, before any Lua value exists.
---@class ration.CallOptions
---@field select? string|string[] A dotted path, or a list of keys.
---@field fields? string[] The fields to keep of each row.
---@field max_rows? integer
---@field max_bytes? integer
---@field offset? integer Rows to skip.
---@field timeout? ration.Duration For each attempt.
---@field refresh? boolean Asks the provider, however fresh the cache is.
---@field download? string A file that takes the reply, unless it exists. The data is then `{path, bytes, skipped}`.

---@class ration.Reply
---@field data any
---@field status integer
---@field headers table<string, string> By name in lower case.
---@field url string The URL that answered, without the credential.
---@field source string
---@field age number Seconds.
---@field attempts integer
---@field next? any What leads to the provider's next page.
---@field trimmed boolean Whether rows were left off the end.
---@field next_offset? integer The `offset` that continues a trimmed reply.

---Called, it gives the data of one reply, or raises.
---@class ration.Operation
---@overload fun(arguments?: table<string, any>, options?: ration.CallOptions): any
local Operation = {}

---One call, with all that is known of its reply.
---@param arguments? table<string, any>
---@param options? ration.CallOptions
---@return ration.Reply
function Operation:fetch(arguments, options) end

---The rows of every page. A page is called for only when the loop reaches it.
---@param arguments? table<string, any>
---@param options? ration.CallOptions
---@return fun(): any
function Operation:each(arguments, options) end

---The rows of every page, as one list.
---@param arguments? table<string, any>
---@param options? ration.CallOptions
---@return any[]
function Operation:all(arguments, options) end

---The text of every page, joined.
---@param arguments? table<string, any>
---@param options? ration.CallOptions
---@return string
function Operation:text(arguments, options) end

---@alias ration.Api table<string, ration.Operation>

---@class ration.Request: ration.CallOptions
---@field url string
---@field method? string GET, or POST when there is a body.
---@field headers? table<string, string|number>
---@field query? table<string, any>
---@field body? string
---@field json? any Sent as the body, with its Content-Type.
---@field safe? boolean Harmless to repeat, whatever the method.

---@class ration.Task
local Task = {}

---Waits for the end, and returns what the function returned or raises what it raised.
---@return any ...
function Task:wait() end

---Stops the task and those that it started. Calls already sent finish first.
function Task:cancel() end

---Whether it has ended.
---@return boolean
function Task:done() end

---@class ration.MapOptions
---@field concurrency? integer 16 by default.
---@field on_error? "raise"|"collect"

---@class ration.Failure
---@field index integer
---@field item any
---@field error any

---@class ration.Param
---@field type? "string"|"number"|"integer"|"boolean"|"list" That of the default, or else "string".
---@field default? any
---@field required? boolean
---@field choices? any[]
---@field help? string Shown when a required parameter is missing.
---@field secret? boolean Makes the value a [confirmed secret](../credentials.md).

---Indexed, it gives one --param. Called with each parameter's default or settings, it checks them all.
---@class ration.Params
---@field [string] any
---@overload fun(declarations: table<string, ration.Param|string|number|boolean|any[]>): table<string, any>

---@class ration.Quota
---@field provider string
---@field limit string
---@field max integer
---@field used integer
---@field left integer
---@field reserved? integer How much of `left` is kept for [jobs](../jobs.md#quotas).
---@field reserved_for? string One of those jobs.
---@field resets_at? string Such as "2027-01-04T21:15:00Z".

---Calls, tasks and parameters. See [workflows](../workflows.md).
---@class ration
---@field params ration.Params
---@field json ration.json
---@field yaml ration.yaml
---@field csv ration.csv
---@field jsonl ration.jsonl
---@field file ration.file
---@field date ration.date
---@field report ration.report
---@field rows ration.rows
---@field stats ration.stats
---@field state ration.state
---@field in_sandbox boolean Whether the run is under --sandbox.
local ration = {}

---The operations of a configured provider.
---@param name string
---@return ration.Api
function ration.api(name) end

---Makes a provider from a table with the keys of its YAML.
---@param name string
---@param definition table<string, any>
---@return ration.Api
function ration.define(name, definition) end

---A tool as its MCP server defines it. Its texts are the server's, and are not to be trusted.
---@class ration.Tool
---@field name string
---@field title? string
---@field description? string
---@field inputSchema table<string, any> a JSON Schema
---@field outputSchema? table<string, any>
---@field annotations? table<string, any>

---The tools of a provider's MCP server, at no cost in quota; none if it has no `mcp`. With `stored` they are those
---that it listed last, if ever, and nothing is sent. With `refresh` it is asked anew.
---@param name string
---@param options? { stored?: boolean, refresh?: boolean }
---@return ration.Tool[]
function ration.tools(name, options) end

---Calls a URL, charged to the provider and operation that it matches.
---@param request ration.Request
---@return ration.Reply
function ration.http(request) end

---Transforms items concurrently. Results are in input order, with `json.null` for nil and for a failure.
---@generic Item
---@param items Item[]
---@param transform (fun(item: Item, index: integer): any)|ration.Operation
---@param options? ration.MapOptions
---@return any[] results
---@return ration.Failure[] failures Only with `on_error = "collect"`.
function ration.map(items, transform, options) end

---Starts a task. The run waits for it, and fails if it fails and nobody waits for it.
---@param work function|ration.Operation
---@param ... any Its arguments.
---@return ration.Task
function ration.spawn(work, ...) end

---Lets other tasks run meanwhile.
---@param time ration.Duration
function ration.sleep(time) end

---Returns what `work` returns, or stops it and raises `timeout`.
---@param time ration.Duration
---@param work function|ration.Operation
---@param ... any Its arguments.
---@return any ...
function ration.with_timeout(time, work, ...) end

---What is left of each limit of a provider, or of all.
---@param provider? string
---@return ration.Quota[]
function ration.quota(provider) end

---Prints the arguments, cost and limits of an operation and what is left of them, the operations of a provider, or
---what a module or function of the library does.
---@param subject? any The thing itself or its name, such as "edgar.facts".
---@param method? string With an object such as a report, one of its methods.
function ration.help(subject, method) end

---Writes a line to stderr, with tables as JSON and without secrets.
---@param ... any
function ration.log(...) end

---Makes `value` a [confirmed secret](../credentials.md), and returns it.
---@param value string
---@return string
function ration.secret(value) end

---Says which columns come first when `rows` is shown as a table or CSV.
---@generic Rows: table
---@param rows Rows
---@param names string[]
---@return Rows rows
function ration.columns(rows, names) end

return ration
