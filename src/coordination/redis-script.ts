export const REDIS_FORMAT = 1;

/** How long the answer to a request is kept, so that a repeat of it is answered, not carried out. */
export const REPLY_LIFETIME = 600_000;

/**
 * Every step of the Redis store. It runs atomically, on the server's clock.
 * KEYS: meta, leases, claims, buckets, replies, reply times. ARGV: step, request id, arguments as JSON.
 * Tokens travel as text, since cjson keeps only 14 digits.
 */
export const SCRIPT = `
local meta, leases, claims, buckets, replies, replyTimes = unpack(KEYS)
local step, request, a = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local clock = redis.call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = math.floor(micros / 1000)

local format = tonumber(redis.call('HGET', meta, 'format') or ${REDIS_FORMAT})
if format > ${REDIS_FORMAT} then return cjson.encode({ newer = format }) end
local answered = redis.call('HGET', replies, request)
if answered then return answered end

local changed = false
local function put(hash, field, record)
  changed = true
  redis.call('HSET', hash, field, cjson.encode(record))
  return record
end

local function decode(hash, field, text, shape)
  local ok, record = pcall(cjson.decode, text)
  ok = ok and type(record) == 'table'
  for name, kind in pairs(shape) do ok = ok and type(record[name]) == kind end
  if not ok then error({ err = 'DAMAGED ' .. hash .. ' ' .. cjson.encode(field) .. ' END' }) end
  return record
end

local function liveLeases()
  local all, live = redis.call('HGETALL', leases), {}
  for i = 1, #all, 2 do
    local lease = decode(leases, all[i], all[i + 1],
      { path = 'string', agent = 'string', token = 'string', ttl = 'number', expires = 'number' })
    if lease.expires > now then live[all[i]] = lease else redis.call('HDEL', leases, all[i]) end
  end
  return live
end

local function covers(folder, path)
  return folder == path or path:sub(1, #folder + 1) == folder .. '/'
    or (folder == '.' and path:sub(1, 1) ~= '/')
end

local STATUSES = { running = true, done = true, failed = true, unknown = true }
local function toClaim(key, text)
  local claim = decode(claims, key, text, { key = 'string', agent = 'string', attempt = 'string', at = 'number' })
  if not STATUSES[claim.status] then decode(claims, key, '', {}) end
  if claim.status == 'running' and (claim.expires or 0) <= now then claim.status = 'unknown' end
  return claim
end

local function claimOf(key)
  local text = redis.call('HGET', claims, key)
  return text and toClaim(key, text)
end

local function bucket()
  local text = redis.call('HGET', buckets, a.name)
  if not text then return { tokens = a.capacity, at = now, paused = 0, delayed = 0 } end
  local old = decode(buckets, a.name, text, { tokens = 'number', at = 'number', paused = 'number', delayed = 'number' })
  local elapsed = math.max(0, now - old.at)
  local tokens = math.min(a.capacity, old.tokens + math.max(0, elapsed - old.paused) * a.rate / 1000)
  local new = { tokens = tokens, at = now, paused = math.max(0, old.paused - elapsed), delayed = old.delayed }
  return now < old.at and put(buckets, a.name, new) or new
end

local steps = {}

function steps.acquire()
  for path, lease in pairs(liveLeases()) do
    if covers(path, a.path) or covers(a.path, path) then return { ok = false, record = lease } end
  end
  -- The clock is a floor, so that tokens grow across a restart that lost the counter.
  local token = string.format('%.0f', math.max((redis.call('HGET', meta, 'token') or 0) + 1, micros))
  redis.call('HSET', meta, 'token', token)
  local lease = { path = a.path, agent = a.agent, token = token, ttl = a.ttl, expires = now + a.ttl }
  return { ok = true, record = put(leases, a.path, lease) }
end

function steps.renew()
  local lease = liveLeases()[a.path]
  if not lease or lease.token ~= a.token then return {} end
  lease.ttl = a.ttl or lease.ttl
  lease.expires = now + lease.ttl
  return { record = put(leases, a.path, lease) }
end

function steps.release()
  local lease = liveLeases()[a.path]
  if not lease or lease.token ~= (a.token or lease.token) then return {} end
  changed = true
  redis.call('HDEL', leases, a.path)
  return { record = lease }
end

function steps.leases()
  return { records = liveLeases() }
end

function steps.take()
  local old = claimOf(a.key)
  if old and not (a.retry and old.status == 'failed') then return { ok = false, record = old } end
  local claim = { key = a.key, status = 'running', agent = a.agent, attempt = a.attempt, at = now, expires = now + a.ttl }
  claim.runner = a.runner
  return { ok = true, record = put(claims, a.key, claim) }
end

function steps.beat()
  local claim = claimOf(a.key)
  if claim and claim.attempt == a.attempt and claim.expires then
    claim.status, claim.expires = 'running', now + a.ttl
    put(claims, a.key, claim)
  end
  return {}
end

function steps.finish()
  local old = claimOf(a.key)
  if old then
    local may = old.status ~= 'running'
      or ((a.agent or old.agent) == old.agent and not (old.runner and a.status == 'failed'))
    if a.attempt then may = a.status == 'done' or a.attempt == old.attempt end
    if old.status == 'done' or not may then return { ok = false, record = old } end
  end
  local agent = a.agent or (old and old.agent) or 'operator'
  local claim = { key = a.key, status = a.status, agent = agent, attempt = a.attempt or '', at = now }
  return { ok = true, record = put(claims, a.key, claim) }
end

function steps.adopt()
  for _, claim in ipairs(a.claims) do
    local old = claimOf(claim.key)
    local ended = old and old.status == 'unknown' and old.attempt == claim.attempt and claim.status == 'failed'
    if not old or ended or (claim.status == 'done' and old.status ~= 'done') then put(claims, claim.key, claim) end
  end
  if a.checkout then redis.call('HSET', meta, a.checkout, now) end
  return {}
end

function steps.claims()
  local page, records = redis.call('HSCAN', claims, a.cursor, 'COUNT', 1000), {}
  for i = 1, #page[2], 2 do records[page[2][i]] = toClaim(page[2][i], page[2][i + 1]) end
  return { cursor = page[1], records = records }
end

function steps.book()
  local b = bucket()
  local short = (a.tokens - b.tokens) * 1000 / a.rate
  local wait = b.paused > 0 and b.paused + math.max(0, short) or short
  local booking = { granted = wait <= a.patience, wait = wait, full = b.tokens >= a.capacity, delayed = b.delayed }
  b.tokens = b.tokens - a.tokens
  if booking.granted then put(buckets, a.name, b) end
  return booking
end

function steps.pause()
  local b = bucket()
  local longer = math.max(0, a.duration - b.paused)
  b.paused, b.delayed = b.paused + longer, b.delayed + longer
  if longer > 0 then put(buckets, a.name, b) end
  return { delayed = b.delayed }
end

local reply = cjson.encode(steps[step]())
if changed then
  redis.call('HSET', meta, 'format', ${REDIS_FORMAT})
  redis.call('HSET', replies, request, reply)
  redis.call('ZADD', replyTimes, now, request)
  for _, old in ipairs(redis.call('ZRANGEBYSCORE', replyTimes, 0, now - ${REPLY_LIFETIME}, 'LIMIT', 0, 20)) do
    redis.call('HDEL', replies, old)
    redis.call('ZREM', replyTimes, old)
  end
end
return reply
`;
