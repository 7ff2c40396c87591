-- Posts a job's failure to the webhook of its `on_failure`.
local ration = require "ration"

-- Hearing of a failure twice is better than not at all, so the request may be repeated.
ration.http { url = ration.params.webhook, json = ration.params.failure, safe = true }
