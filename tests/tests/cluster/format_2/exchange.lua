-- KEYS has a hash for each job. ARGV has the four values below, then 18 for each job, in the order
-- of `wire.rs`. A read has no revision. Lua's numbers are exact up to 2^53, which in microseconds
-- is the year 2255.
local newest_format, new_format, instance, trusted_since = unpack(ARGV, 1, 4)
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local function whole(number) return string.format('%.0f', number) end

local answers = {}
for place, key in ipairs(KEYS) do
    local revision, not_before, lease, from_now, forgotten, tick, delay_from, replica, run, held,
        wanted, schedules, since, off_since, attempt, attempt_tick, attempt_missed, described_run =
        unpack(ARGV, place * 18 - 13, place * 18 + 4)
    local format, last_revision, last_forgotten, last_instance =
        unpack(redis.call('HMGET', key, 'format', 'revision', 'forgotten', 'instance'))
    local is_known = tonumber(format or 0) <= tonumber(newest_format)
    if is_known and instance ~= '' and (last_instance or '') ~= '' and last_instance ~= instance then
        last_forgotten = whole(math.max(last_forgotten or 0, math.min(trusted_since, now)))
        redis.call('HSET', key, 'forgotten', last_forgotten, 'instance', instance)
    end
    if is_known and (last_revision or '0') == revision and tonumber(not_before) <= now
        and tonumber(forgotten) >= tonumber(last_forgotten or 0)
    then
        local stamps = {
            format or new_format, whole(math.max(revision + 1, now)), whole(lease + now * from_now),
        }
        redis.call('HSET', key,
            'format', stamps[1], 'revision', stamps[2], 'lease_until', stamps[3],
            'forgotten', forgotten, 'tick', tick, 'delay_from', delay_from, 'replica', replica,
            'run', run, 'held', held, 'wanted', wanted, 'schedules', schedules, 'since', since,
            'until', off_since, 'attempt', attempt, 'attempt_tick', attempt_tick,
            'attempt_missed', attempt_missed, 'described_run', described_run, 'instance', instance)
        answers[place] = { 1, stamps }
    else
        answers[place] = { 0, redis.call('HMGET', key,
            'format', 'revision', 'lease_until', 'forgotten', 'tick', 'delay_from', 'replica', 'run',
            'held', 'wanted', 'schedules', 'since', 'until', 'attempt', 'attempt_tick',
            'attempt_missed', 'described_run') }
    end
end
return { now, answers }
