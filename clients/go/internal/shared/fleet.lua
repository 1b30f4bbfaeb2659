-- The fleet's engine: sliding windows, verdicts, the hot set and its events. docs/fleet.md has the protocol.
--
-- KEYS[1] is keyheat:NAME:{SHARD}, and every other key shares its hash tag. ARGV[1] and the result are JSON.
-- Times are milliseconds.
-- The members repeat FORMAT, FOREVER, the limit on hot keys and the number of shards.
local FORMAT = 1
local FOREVER = 8e12 -- Its nanoseconds still fit in 64 bits.
local MEASURES = {accesses = 'qps', bytes = 'bandwidth', misses = 'misses'}
local MAX_REPORTS, MAX_EXPIRED, MAX_FILES = 2000, 2000, 64
local SENDER_TTL, SILENT_AFTER, AGENT_TTL, DOUBT_AFTER_LOSS, SIDE_TTL = 60000, 1000, 30000, 2000, 15000
local RESTORE_WITHIN, MAX_GENERATION_AGE = 30000, 30000
-- The limits of an empty rules file, for a fleet that has neither rules nor an agent.
local BUILT_IN_LIMITS = '{"accesses":{"count":3000,"hold":60000,"window":1000},' ..
  '"bytes":{"count":10485760,"hold":60000,"window":1000},"misses":{"count":500,"hold":60000,"window":1000}}'

local call, encode, decode = redis.call, cjson.encode, cjson.decode
local pack, read, sub, floor = struct.pack, struct.unpack, string.sub, math.floor

local base = KEYS[1]
local fleet, shard = base:match('^(.*):{(.*)}$')
local expiries, hot_keys, rules_key = base .. ':expiries', base .. ':hot', base .. ':rules'
local shards = shard == 'all' and 1 or 16
local max_hot, max_windows = 131072 / shards, 262144 / shards

local request = decode(ARGV[1])
local state = decode(call('GET', base) or '{}')
local rules = call('HMGET', rules_key, 'format', 'version', 'set_at')
for _, format in ipairs({request.format or 0, state.format or FORMAT, tonumber(rules[1]) or FORMAT}) do
  if format ~= FORMAT then
    return redis.error_reply('FORMAT the store or the request has format ' .. tostring(format) .. ', not ' ..
      FORMAT .. '; use one version of keyheat, or another fleet name')
  end
end

-- The shard's clock never runs backwards, whatever the server's does.
local time = call('TIME')
local now = time[1] * 1000 + floor(time[2] / 1000) + (state.skew or 0)
if now < (state.clock or 0) then
  state.skew, now = (state.skew or 0) + state.clock - now, state.clock
end

local function status()
  return {now = now, epoch = state.epoch or 0, seq = state.seq or 0,
    rules_version = tonumber(rules[2]) or -1, rules_set_at = tonumber(rules[3]) or 0}
end

-- A full server refuses only a script's first write, so this one comes before any other.
local function save(with)
  state.format, state.clock, state.epoch, state.seq = FORMAT, now, state.epoch or now, state.seq or 0
  return (with or call)('SET', base, encode(state))
end

-- A channel spans the server's databases, and a script cannot ask which one it is in.
local function broadcast(event)
  event.db = request.db
  call('PUBLISH', fleet .. ':events', encode(event))
end

local function publish(event)
  state.seq = state.seq + 1
  save()
  event.part, event.epoch, event.seq = shard, state.epoch, state.seq
  broadcast(event)
end

local function invalidate(send)
  if request.flush then send({event = 'flush'}) end
  if request.invalidate and request.invalidate[1] then send({event = 'invalidate', keys = request.invalidate}) end
end

-- Rules ----------------------------------------------------------------------------------------------------

-- Returns a function that maps a key to its exact or longest-prefix match, or else to `otherwise`.
local function matcher(matches, otherwise)
  if not matches then return function() return otherwise end end
  local exact, prefixes, lengths = matches.keys, matches.prefixes, matches.lengths
  return function(key)
    local found = exact[key]
    if found then return found end
    for index = 1, #lengths do
      found = prefixes[sub(key, 1, lengths[index])]
      if found then return found end
    end
    return otherwise
  end
end

-- Returns a function that maps a key to its limit for one measure, if it has one.
local function limit_finder(limits, measure)
  local limit_of, ignores = matcher(measure == 'accesses' and limits.rules, limits[measure]), matcher(limits.ignore)
  if not limits.ignore then return limit_of end
  return function(key) return not ignores(key) and limit_of(key) end
end

-- The hot set ----------------------------------------------------------------------------------------------

local hot_event, cold_event, dropped = {event = 'hot', keys = {}, about = {}}, {event = 'cold', keys = {}}, 0

local function about_of(key)
  local about = call('HGET', hot_keys, key)
  return about and decode(about)
end

local function has_room()
  return call('HLEN', hot_keys) < max_hot
end

local function save_or_expire(key, about, is_new)
  local ends = math.max(about.held_until or 0, about.pinned_until or 0)
  if ends <= now then
    call('ZREM', expiries, key)
    call('HDEL', hot_keys, key)
    cold_event.keys[#cold_event.keys + 1] = key
    return
  end
  call('ZADD', expiries, ends, key)
  call('HSET', hot_keys, key, encode(about))
  if is_new then hot_event.keys[#hot_event.keys + 1], hot_event.about[#hot_event.about + 1] = key, about end
end

local function publish_changes()
  if cold_event.keys[1] then publish(cold_event) end
  if hot_event.keys[1] then publish(hot_event) end
end

local function expire_hot_keys()
  for _, key in ipairs(call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, MAX_EXPIRED)) do
    save_or_expire(key, {})
  end
end

local function mark_hot(key, measure, limit, total, held_until)
  local about = about_of(key)
  if not about and not has_room() then
    dropped = dropped + 1
    return
  end
  about = about or {since = now}
  local is_new = not about.threshold
  -- A key keeps the reason that it first had, unless a rule of the user's applies.
  if is_new or about.measure == measure or limit.name then
    about.value = math.max(total, about.measure == measure and about.value or 0)
    about.measure, about.reason, about.rule = measure, limit.name and 'rule' or MEASURES[measure], limit.name
    about.threshold = limit.count
  end
  about.last, about.held_until = now, math.max(held_until, about.held_until or 0)
  save_or_expire(key, about, is_new)
end

-- Windows --------------------------------------------------------------------------------------------------

-- Lua hashes every byte of every string that it makes, so a window is one short string, and most reports make
-- only one. It is a row of cells, oldest first, each a step and an amount. A step is a hundredth of the window,
-- numbered modulo WRAP. Then come the total, the first cell's step, and when and at what total the window last
-- renewed a verdict.
local WRAP, CELL, CELL_BYTES = 65536, 'Hf', 6
local TAIL, TAIL_BYTES = 'HfdHHf', 22 -- From the last cell on.
local MANY_CELLS_BYTES = TAIL_BYTES + 12 * CELL_BYTES -- Past this, a cell takes four steps.
-- Keys are read and written in groups small enough to stay in the server's CPU cache in between.
local GROUP_KEYS = 64
local STARTED = '\\started' -- No escaped name looks like this.

-- By length: the pack format that keeps that many bytes of a window and appends a new tail.
local append_formats = setmetatable({}, {__index = function(formats, bytes)
  formats[bytes] = 'c' .. bytes .. TAIL
  return formats[bytes]
end})

-- Cuts off the cells that are older than the window. Returns the rest, its first step and its total.
local function expire(window, total, current)
  for position = 1, #window - TAIL_BYTES + 1, CELL_BYTES do
    local step, amount = read(CELL, window, position)
    if (current - step) % WRAP < 100 then return sub(window, position), step, total end
    total = total - amount
  end
end

-- Adds an amount that arrived out of order. Returns all the cells but the last.
local function insert_late(window, current, age, amount)
  local last = #window - TAIL_BYTES + 1
  local before, after = last, last
  while before > 1 do
    local step, known = read(CELL, window, before - CELL_BYTES)
    local known_age = (current - step) % WRAP
    if known_age > age then break end
    before = before - CELL_BYTES
    if known_age == age then
      amount = amount + known
      break
    end
    after = before
  end
  return sub(window, 1, before - 1) .. pack(CELL, (current - age) % WRAP, amount) .. sub(window, after, last - 1)
end

-- Windows live in two generations of hashes, so that idle ones expire without a scan. The current hash is retired
-- when it is old or half full, but never before it is one window old. Returns a group: `size` keys that share a
-- limit, their positions in the reports, and the fields of the HSET that saves them.
local function open_group(measure, limit)
  local hash, length = string.format('%s:%s:%d', base, measure, limit.window), limit.window
  local retired, size = hash .. ':retired', call('HLEN', hash)
  local age = now - (tonumber(call('HGET', hash, STARTED)) or now)
  if age >= length and (size >= max_windows / 2 or age >= math.min(50 * length, MAX_GENERATION_AGE)) then
    call('UNLINK', retired)
    call('RENAME', hash, retired)
    size = 0
  end
  if size == 0 then call('HSET', hash, STARTED, now) end
  call('PEXPIRE', hash, length + 1000)
  return {hash = hash, retired = retired, takes_new = size < max_windows, size = 0, keys = {}, positions = {},
    fields = {}}
end

local function fetch(group)
  local keys = group.keys
  local windows = call('HMGET', group.hash, unpack(keys, 1, group.size))
  if call('EXISTS', group.retired) == 0 then return windows end
  local absent, positions, count = {}, {}, 0
  for index = 1, #windows do
    if not windows[index] then
      count = count + 1
      absent[count], positions[count] = keys[index], index
    end
  end
  if count > 0 then
    local older = call('HMGET', group.retired, unpack(absent))
    for index = 1, count do windows[positions[index]] = older[index] end
  end
  return windows
end

-- A cell counts only while its start is inside the window, so a total is never overstated. This loop is nearly
-- all of the store's work.
local function count_group(measure, limit, group, reports, offset)
  local keys, positions, fields, threshold = group.keys, group.positions, group.fields, limit.count
  local windows = fetch(group)
  local period, tenths = math.min(math.max(limit.hold / 20, 200), 3000), floor(now / 100) % WRAP
  local step_length, count = limit.window / 100, 0
  local current = floor(now / step_length)
  for index = 1, group.size do
    local window, position = windows[index], positions[index]
    local amount, step = reports[position + 1], (reports[position + 2] + offset) / step_length
    if step > current then step = current end
    step = step - step % (window and #window > MANY_CELLS_BYTES and 4 or 1)
    local age = current - step
    if age < 100 then
      step = step % WRAP
      local total, first_step, renewed_at, renewed_total, kept = amount, step, 0, 0, 0
      if window then
        local last_step, last_amount, sum, from, at, at_total = read(TAIL, window, #window - TAIL_BYTES + 1)
        local last_age, first_age = (current - last_step) % WRAP, (current - from) % WRAP
        if last_age < 100 then
          -- Expired cells are removed lazily while the total is below the threshold.
          if first_age >= (sum + amount < threshold and 150 or 100) then
            window, from, sum = expire(window, sum, current)
            first_age = (current - from) % WRAP
          end
          total, renewed_at, renewed_total, kept = sum + amount, at, at_total, #window - TAIL_BYTES
          if first_age > age then first_step = from end
          if age < last_age then
            kept = kept + CELL_BYTES
          elseif age == last_age then
            amount = amount + last_amount
          else
            window = insert_late(window, current, age, amount)
            kept, step, amount = #window, last_step, last_amount
          end
        end
      end
      if total >= threshold and ((tenths - renewed_at) % WRAP * 100 >= period or total >= renewed_total * 1.1) then
        if total > renewed_total or (tenths - renewed_at) % WRAP * 100 > limit.hold then renewed_total = total end
        renewed_at = tenths
        mark_hot(keys[index], measure, limit, total, now + limit.hold + period + 100)
      end
      if window or group.takes_new then
        count = count + 2
        fields[count - 1] = keys[index]
        fields[count] = kept == 0 and pack(TAIL, step, amount, total, first_step, renewed_at, renewed_total) or
          pack(append_formats[kept], window, step, amount, total, first_step, renewed_at, renewed_total)
      else
        dropped = dropped + 1
      end
    end
  end
  if count > 0 then call('HSET', group.hash, unpack(fields, 1, count)) end
  group.size = 0
end

-- Reports that begin no later than `counted_until`, if it is given, are skipped.
local function count_measure(measure, reports, limit_of, offset, counted_until)
  local groups = {}
  for position = 1, math.min(#reports, 3 * MAX_REPORTS), 3 do
    local key = reports[position]
    local limit = limit_of(key)
    if limit and not (counted_until and reports[position + 2] + offset <= counted_until) then
      local group = groups[limit]
      if not group then
        group = open_group(measure, limit)
        groups[limit] = group
      end
      local size = group.size + 1
      group.size, group.keys[size], group.positions[size] = size, key, position
      if size == GROUP_KEYS then count_group(measure, limit, group, reports, offset) end
    end
  end
  dropped = dropped + math.max(0, #reports / 3 - MAX_REPORTS)
  for limit, group in pairs(groups) do
    if group.size > 0 then count_group(measure, limit, group, reports, offset) end
  end
end

-- An `own` batch has a library's accesses to the servers, which an agent would report too. It counts only while
-- there is no agent, and the first agent's counts start where those end.
local function count_batch(is_watched)
  local sender = base .. ':sender:' .. request.sender
  local record, lag = call('GET', sender), now - request.sent
  local last_batch, last_lag = 0, lag
  if record then last_batch, last_lag = read('dd', record) end
  call('SET', sender, pack('dd', math.max(request.batch or 0, last_batch), lag), 'PX', SENDER_TTL)
  if (request.batch or 0) <= last_batch or (request.side and request.side ~= state.side) then return end
  if request.own then
    if is_watched then return end
    state.own_at = now
    save()
  end
  local limits = decode(call('HGET', rules_key, 'limits') or BUILT_IN_LIMITS)
  for measure in pairs(MEASURES) do
    -- The smaller of the last two lags is the clock offset, so that a delayed batch does not count as recent.
    if request[measure] then
      count_measure(measure, request[measure], limit_finder(limits, measure), math.min(lag, last_lag),
        request.side and state.own_at)
    end
  end
end

-- When the agent that has been silent for longest last reported, or nil if there is no agent.
local function oldest_heartbeat()
  local agents = base .. ':agents'
  if request.side then call('ZADD', agents, now, request.sender) end
  call('ZREMRANGEBYSCORE', agents, '-inf', now - AGENT_TTL)
  return call('ZRANGE', agents, 0, 0, 'WITHSCORES')[2]
end

-- Operations -----------------------------------------------------------------------------------------------

local operations = {}

function operations.report()
  if request.lost then state.doubt_until = now + DOUBT_AFTER_LOSS end
  if request.side and (request.side == state.side or now - (state.side_at or 0) > SIDE_TTL) then
    state.side, state.side_at = request.side, now
  end
  local reply, failure = status(), save(redis.pcall).err
  if failure and not failure:find('OOM') then return redis.error_reply(failure) end
  if failure then
    invalidate(broadcast)
    reply.full, reply.doubt = true, true
    return reply
  end
  invalidate(publish)
  expire_hot_keys()
  local heartbeat = oldest_heartbeat()
  -- A shard without rules does not count the batch of a member that has some, so the member sends it again.
  if rules[2] or request.built_in then count_batch(heartbeat) end
  publish_changes()
  reply = status()
  -- A write could go unseen if there is no agent, one is silent, or one has lost traffic.
  reply.doubt = not heartbeat or now - heartbeat > SILENT_AFTER or now < (state.doubt_until or 0)
  reply.watched, reply.side, reply.dropped = heartbeat ~= nil, state.side, dropped
  return reply
end

function operations.list()
  local page, reply = call('HSCAN', hot_keys, request.cursor or '0', 'COUNT', 1000), status()
  local fields, keys, about = page[2], {}, {}
  for index = 1, #fields / 2 do keys[index], about[index] = fields[2 * index - 1], decode(fields[2 * index]) end
  reply.cursor = page[1]
  if keys[1] then reply.keys, reply.about = keys, about end
  return reply
end

-- `change` takes a key's details, if it has any, and returns the details to save, or nil to skip the key.
local function change_pins(change)
  save()
  for _, key in ipairs(request.keys) do
    local about = change(about_of(key))
    if about then save_or_expire(key, about, true) else dropped = dropped + 1 end
  end
  publish_changes()
  return {dropped = dropped}
end

function operations.pin()
  return change_pins(function(about)
    about = about or (has_room() and {since = now})
    if about then about.pinned_until = request.duration and now + request.duration or FOREVER end
    return about
  end)
end

function operations.unpin()
  return change_pins(function(about)
    if not (about and about.pinned_until) then return nil end
    about.pinned_until = nil
    return about
  end)
end

-- After a shard has lost its data, the first member to notice restores the hot keys from its own copy.
function operations.restore()
  save()
  if state.restored or now - state.epoch > RESTORE_WITHIN then return status() end
  state.restored = true
  save()
  for index, key in ipairs(request.keys) do
    local about, known = request.about[index], about_of(key)
    if about.threshold then about.held_until = math.max(about.held_until or 0, now + 5000) end
    if known then known.pinned_until = known.pinned_until or about.pinned_until end
    if known or has_room() then save_or_expire(key, known or about, true) end
  end
  publish_changes()
  return status()
end

function operations.rules()
  local fields = call('HMGET', rules_key, 'yaml', 'limits', 'files')
  return {version = tonumber(rules[2]) or -1, set_at = tonumber(rules[3]) or 0, yaml = fields[1] or '',
    limits = fields[2] or BUILT_IN_LIMITS, files = fields[3] or ''}
end

-- New rules end the verdicts that they would not have made.
local function install(new)
  local limits = decode(new.limits)
  save()
  call('HSET', rules_key, 'format', FORMAT, 'version', new.version, 'set_at', new.set_at, 'yaml', new.yaml,
    'limits', new.limits, 'files', new.files)
  rules = {FORMAT, new.version, new.set_at}
  local fields = call('HGETALL', hot_keys)
  for index = 1, #fields, 2 do
    local key, about = fields[index], decode(fields[index + 1])
    local limit = about.measure and limit_finder(limits, about.measure)(key)
    if about.measure and (not limit or about.value < limit.count) then
      save_or_expire(key, {since = about.since, pinned_until = about.pinned_until}, true)
    end
  end
  publish_changes()
end

-- `files` has the digests of the agents' rules files that were published, latest first. A file that an agent
-- starts with must be new to the fleet; one that changes under a running agent may also be a step back.
function operations.set_rules()
  local old = operations.rules()
  if request.file then
    local position = old.files:find(request.file, 1, true)
    if position == 1 or (position and not request.changed) then return old end
    old.files = sub(request.file .. ' ' .. old.files, 1, MAX_FILES * (#request.file + 1))
  end
  install({version = math.max(old.version, 0) + 1, set_at = now, yaml = request.yaml, limits = request.limits,
    files = old.files})
  return operations.rules()
end

-- Members spread the latest rules to the shards that lack them.
function operations.copy_rules()
  local have = status()
  if request.version > have.rules_version or
    (request.version == have.rules_version and request.set_at > have.rules_set_at) then
    install(request)
  end
  return status()
end

local operation = operations[request.op]
if not operation then return redis.error_reply('ERR the fleet script has no such op') end
local result = operation()
return result.err and result or encode(result)
