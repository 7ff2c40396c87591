-- Mock SEC EDGAR: serves its three hosts under one base URL, with one rate limit.
local kit = require "sandbox.kit"
local companies = require "sandbox.edgar.companies"
local facts = require "sandbox.edgar.facts"
local filings = require "sandbox.edgar.filings"
local search = require "sandbox.edgar.search"

local BLOCK_SECONDS = 600

---@param title string
---@return sandbox.Reply
local function create_forbidden_response(title)
  local page = "<!DOCTYPE html><html><head><title>SEC.gov | %s</title></head><body><h1>%s</h1></body></html>"
  return {
    status = 403,
    headers = { ["Content-Type"] = "text/html" },
    body = page:format(title, title),
    refused = true,
  }
end

---Returns a route that responds with the result of `describe` for the company whose CIK is in the path.
---@param describe fun(company: sandbox.Company, ...: string): table?
---@return sandbox.Route
local function create_company_route(describe)
  return function(_, cik, ...)
    local found = cik:find "^%d%d%d%d%d%d%d%d%d%d$" and describe(companies.get_by_cik(tonumber(cik, 10)), ...)
    return found and { json = found } or nil
  end
end

local route = kit.routes {
  ["GET /files/company_tickers.json"] = function()
    return { json = companies.list_tickers() }
  end,
  ["GET /files/company_tickers_exchange.json"] = function()
    return { json = companies.list_exchanges() }
  end,
  ["GET /api/xbrl/companyfacts/CIK{cik}.json"] = create_company_route(facts.get_company_facts),
  ["GET /api/xbrl/companyconcept/CIK{cik}/{taxonomy}/{tag}.json"] = create_company_route(facts.get_concept),
  ["GET /api/xbrl/frames/{taxonomy}/{tag}/{unit}/{period}.json"] = function(_, ...)
    local frame = facts.get_frame(...)
    return frame and { json = frame }
  end,
  ["GET /submissions/CIK{cik}.json"] = create_company_route(filings.get_submissions),
  ["GET /submissions/CIK{cik}-submissions-001.json"] = create_company_route(filings.get_older_page),
  ["GET /Archives/edgar/data/{cik}/{accession}/{file}"] = function(_, ...)
    return filings.get_archive_file(...)
  end,
  ["GET /LATEST/search-index"] = search,
}

local per_second_limit = kit.within(10, 1)
local blocked_until = 0

---@param request sandbox.Request
---@return sandbox.Reply
return function(request)
  if request.now < blocked_until or per_second_limit(request.now) then
    blocked_until = request.now + BLOCK_SECONDS -- a request during a block prolongs it
    return create_forbidden_response "Request Rate Threshold Exceeded"
  end
  if not request.keyless and not (request.headers["user-agent"] or ""):find "%S@%S" then
    return create_forbidden_response "Your Request Originates from an Undeclared Automated Tool"
  end
  return route(request)
end
