-- Generated paginated APIs, each with right and with wrong `pages`: a result is complete or an error, and the right
-- setting gives no error. PAGING_SEED and PAGING_SEEDS choose the first seed and how many to run.
local t = require "support"
local tablex = require "pl.tablex"

local FIRST_SEED = tonumber(os.getenv "PAGING_SEED") or 1
local SEED_COUNT = tonumber(os.getenv "PAGING_SEEDS") or 120
local BATCH_SIZE = 60

local NAMES = {
  rows = { "data", "results", "value", "hydra:member", "odata.rows" },
  cursor = {
    "next",
    "nextPageToken",
    "next_cursor",
    "NextMarker",
    "continuation",
    "endCursor",
    "after",
    "cursor",
  },
  url = { "next", "next_url", "@odata.nextLink", "nextPageUri", "next-page" },
  header = { "X-Next-Cursor", "Next-Page-Token", "X-Continuation-Token" },
  total = { "total", "total_count", "totalResults", "@odata.count", "numFound" },
  page_total = { "total_pages", "totalPages", "last_page", "nbPages" },
  more = { "has_more", "hasNextPage", "more", "moreResults" },
  metadata = { "meta", "pagination", "pageInfo", "response_metadata" },
}

local function pick(choices)
  return choices[math.random(#choices)]
end

local function flip_coin()
  return math.random(2) == 1
end

local function generate_api()
  local api = {
    style = pick { "cursor", "url", "link", "header", "offset", "page" },
    page_size = math.random(6, 10),
    row_count = pick { 0, 1, math.random(2, 40), math.random(11, 40), 30 },
    first_page = math.random(0, 1),
    end_marker = pick { "absent", t.json.null, "", false },
    has_null_rows = flip_coin(),
    is_nested = flip_coin(),
    names = tablex.map(pick, NAMES),
  }
  api.is_counted = api.style == "offset" or api.style == "page"
  api.names.metadata = flip_coin() and api.names.metadata or nil
  api.names.more = flip_coin() and api.names.more or nil
  -- Counted pages state a total. Without one, no client can tell a skipped page from a short result.
  if not api.is_counted and flip_coin() then
    api.names.total, api.names.page_total = nil, nil
  end
  return api
end

local function respond(api, request)
  local names, query = api.names, request.query
  local offset = api.style == "page"
      and (tonumber(query.p or api.first_page) - api.first_page) * api.page_size
    or tonumber((query.p or "0"):match(api.is_counted and "^%d+$" or "^at(%d+)$") or 0)
  offset = math.max(offset, 0)
  local rows = {}
  for id = offset + 1, math.min(offset + api.page_size, api.row_count) do
    rows[#rows + 1] = { id = id, next_earnings_date = "2026-07-30", next = "in a row" }
  end
  local has_more = offset + api.page_size < api.row_count
  local cursor = "at" .. offset + api.page_size
  local metadata = {
    previous = offset > 0 and "at0" or t.json.null,
    has_previous = offset > 0,
    size = #rows,
    next_update_s = 3,
  }
  local headers = {}
  if api.style == "link" then
    headers.Link = (has_more and ('<?p=%s>; rel="next", '):format(cursor) or "") .. '<?p=at0>; rel="first"'
  elseif api.style == "header" then
    headers[names.header] = has_more and cursor or nil
  elseif not api.is_counted and has_more then
    metadata[names[api.style]] = api.style == "url" and "?p=" .. cursor or cursor
  elseif not api.is_counted and api.end_marker ~= "absent" then
    metadata[names[api.style]] = api.end_marker
  end
  if names.total then
    metadata[names.total], metadata[names.page_total] =
      api.row_count, math.ceil(api.row_count / api.page_size)
  end
  if names.more then
    metadata[names.more] = has_more
  end
  local body = names.metadata and { [names.metadata] = metadata } or metadata
  body[names.rows] = #rows == 0 and api.has_null_rows and t.json.null or rows
  return { json = api.is_nested and { result = body } or body, headers = headers }
end

local function get_path(api, name)
  return name
    and (api.is_nested and "result." or "")
      .. (api.names.metadata and api.names.metadata .. "." or "")
      .. name
end

-- For the style `header` there is none, and this is the nearest.
local function generate_right_setting(api)
  return {
    items = (api.is_nested and "result." or "") .. api.names.rows,
    next = (api.style == "cursor" or api.style == "url") and get_path(api, api.names[api.style]) or nil,
    param = api.style == "cursor" and "p" or nil,
    link = api.style == "link" or nil,
    offset = api.style == "offset" and "p" or nil,
    page = api.style == "page" and "p" or nil,
    first = api.style == "page" and api.first_page or nil,
    total = flip_coin() and get_path(api, api.names.total) or nil,
    more = flip_coin() and get_path(api, api.names.more) or nil,
    key = flip_coin() and "id" or nil,
  }
end

-- `right` with one mistake.
local function generate_wrong_setting(api, right)
  local function with_style(style)
    return tablex.union({ items = right.items, total = right.total, key = right.key }, style)
  end
  return pick {
    with_style {},
    with_style { link = true },
    with_style { next = get_path(api, "nextToken"), param = "p" },
    with_style { next = "links.next" },
    with_style { next = get_path(api, "previous"), param = "p" },
    with_style { next = right.items .. ".-1.id", param = "p" },
    with_style { next = right.next or "next", param = "unknown" },
    with_style { offset = "p" },
    with_style { page = "p", first = 1 - api.first_page },
    with_style { page = "unknown" },
    tablex.union(right, { total = get_path(api, api.names.page_total or "size") }),
    tablex.union(right, { total = get_path(api, "size") }),
    tablex.union(right, { more = get_path(api, "has_previous") }),
    tablex.union(right, { more = "unknown" }),
  }
end

local FETCH_ALL = [[
  local results = {}
  for _, name in ipairs(ration.json.decode [=[%s]=]) do
    local ok, result = pcall(acme[name].all, acme[name], {}, { fields = { "id" } })
    results[name] = ok and { rows = result } or { code = result.code, message = result.message }
  end
  return results]]

describe("paging through generated APIs", function()
  local last_seed = FIRST_SEED + SEED_COUNT - 1
  for first = FIRST_SEED, last_seed, BATCH_SIZE do
    local last = math.min(first + BATCH_SIZE - 1, last_seed)
    it(("gives every row or an error, for seeds %d to %d"):format(first, last), function()
      local apis, operations, routes = {}, {}, {}
      for seed = first, last do
        math.randomseed(seed)
        local api = generate_api()
        local right = generate_right_setting(api)
        for index = 0, 3 do
          local name = index == 0 and "right_" .. seed or ("wrong_%d_%d"):format(seed, index)
          apis[name] = api
          operations[name] =
            { get = "/" .. name, pages = index == 0 and right or generate_wrong_setting(api, right) }
          routes["/" .. name] = function(request)
            return respond(api, request)
          end
        end
      end
      local project, server = t.acme("operations: " .. t.json.encode(operations), routes)
      local results = project:eval(FETCH_ALL:format(t.json.encode(tablex.keys(apis))))

      for name, api in pairs(apis) do
        local result = results[name]
        local context =
          t.json.encode { name = name, api = api, pages = operations[name].pages, error = result.message }
        if result.rows then
          assert.same(tablex.range(1, api.row_count), t.pluck(result.rows, "id"), context)
        else
          assert(result.code == "bad_response" or result.code == "result_too_large", context)
        end
        if name:find "^right" and api.style ~= "header" then
          local page_count = math.max(1, math.ceil(api.row_count / api.page_size))
          assert(result.rows, context)
          assert(server:count("/" .. name) <= page_count + (api.is_counted and 1 or 0), context)
        end
      end
    end)
  end
end)
