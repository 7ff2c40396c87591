std = "lua54"
max_line_length = 120
include_files = { "**/*.lua", "tools/test", "tools/screenshot", "tools/reference", ".busted" }
exclude_files = { "build", "sandbox-out", "**/node_modules" }

files["tests"] = { std = "+busted" }

-- Stubs declare functions and implement none.
files["stdlib/ration/meta"] = { unused = false, unused_args = false }
