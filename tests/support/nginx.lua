-- A real web server on loopback, for what the scripted one does not speak: TLS, HTTP/2 and gzip.
local Process = require "support.process"
local files = require "support.files"
local json = require "dkjson"
local loop = require "support.loop"
local uv = require "luv"

local nginx = {}
nginx.__index = nginx

local UNPACKED = files.root .. "/build/nginx/usr/sbin/nginx" -- by tools/packages

local CONFIGURATION = [[
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  log_format requests escape=json '{"method":"$request_method","target":"$request_uri","status":$status,'
    '"protocol":"$server_protocol","connection":$connection,"encoding":"$sent_http_content_encoding",'
    '"bytes":$body_bytes_sent,"user_agent":"$http_user_agent"}';
  access_log access.log requests;
  default_type application/json;
  gzip on; gzip_types *;
  server {
    listen 127.0.0.1:%d %s;
    root www;
    %s
  }
}
]]

local function make_certificate(folder, name, ...)
  local command = { "openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=" .. name }
  local key = { "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", name .. ".key" }
  for _, words in ipairs { key, { "-out", name .. ".pem", ... } } do
    table.move(words, 1, #words, #command + 1, command)
  end
  Process.start(command, { cwd = folder }):ok()
  return ("%s/%s.pem"):format(folder, name)
end

-- Options: files (bodies by URL path); links (files on disk by URL path); directives (more for the `server`
-- block); tls (true, or the certificate's subjectAltName), which also turns on HTTP/2 and sets `ca_file`.
function nginx.start(options)
  local folder, port = files.temporary_folder(), loop.free_port()
  local self = setmetatable({ folder = folder }, nginx)
  self.url = ("%s://127.0.0.1:%d"):format(options.tls and "https" or "http", port)
  for target, body in pairs(options.files or {}) do
    files.write(folder .. "/www" .. target, body)
  end
  local directives = options.directives or ""
  for target, file in pairs(options.links or {}) do
    directives = ("%s\nlocation = %q { alias %q; }"):format(directives, target, file)
  end
  if options.tls then
    local names = "subjectAltName=" .. (options.tls == true and "IP:127.0.0.1" or options.tls)
    self.ca_file = make_certificate(folder, "ca")
    make_certificate(folder, "server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", names)
    directives = directives .. "\nssl_certificate server.pem; ssl_certificate_key server.key;"
  end
  files.write(
    folder .. "/nginx.conf",
    CONFIGURATION:format(port, options.tls and "ssl http2" or "", directives)
  )

  local binary = uv.fs_access(UNPACKED, "X") and UNPACKED or "/usr/sbin/nginx"
  self.process = Process.start({ binary, "-p", folder, "-c", "nginx.conf", "-e", "stderr" }, {})
  loop.wait_for(function()
    assert(not self.process.status, self.process.stderr)
    return files.read(folder .. "/nginx.pid")
  end, "nginx to start")
  return self
end

-- The access log: method, target, status, protocol, connection, encoding, bytes and user_agent of each request.
-- A line is written after its reply, so this waits for `expected` of them.
function nginx:requests(expected)
  return loop.wait_for(function()
    local requests = {}
    for line in files.read(self.folder .. "/access.log"):gmatch "(.-)\n" do
      table.insert(requests, (json.decode(line)))
    end
    return #requests >= (expected or 0) and requests
  end, "nginx's log")
end

return nginx
