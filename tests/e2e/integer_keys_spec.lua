local t = require "support"

describe("a table with integer keys", function()
  it("is an object in a result", function()
    local result = t.project():script "return { [2024] = 1, [2025] = 2 }"
    assert.same({ ["2024"] = 1, ["2025"] = 2 }, result:json())
    assert.not_matches("warning", result.stderr)
  end)

  it("is an object in a request body", function()
    local project, server = t.acme("operations: {order: {post: /order}}", { json = {} })
    project:eval "return acme.order { quantities = { [1001] = 2, [17] = 1 } }"
    assert.equal('{"quantities":{"17":1,"1001":2}}', server.requests[1].body)
  end)

  it("keeps its indexes, with a warning, when it may be an array with a gap", function()
    local result = t.project():script "return { months = { 1, nil, 3 } }"
    assert.same({ months = { ["1"] = 1, ["3"] = 3 } }, result:json())
    assert.matches("warning: .*field 'months' is a sparse array.*written as an object", result.stderr)
  end)

  it("is not sent when it may be an array with a gap or a name", function()
    local project, server = t.acme("operations: {order: {post: /order}}", { json = {} })
    assert.matches("'ids' is a sparse array", project:error_of("acme.order { ids = { 1, nil, 3 } }").message)
    assert.matches("mixes array items", project:error_of('acme.order { "KO", size = 1 }').message)
    assert.equal(0, #server.requests)
  end)
end)
