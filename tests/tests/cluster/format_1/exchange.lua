-- KEYS has a hash for each job. ARGV has the format, then ten values for each job; a job that is
-- only read has the revision -1. Lua's numbers are exact up to 2^53, which in microseconds is the
-- year 2255.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local answers = {}
for place, key in ipairs(KEYS) do
    local revision, not_before, lease, from_now, tick, delay_from, replica, run, held, wanted =
        unpack(ARGV, place * 10 - 8, place * 10 + 1)
    local found = redis.call('HMGET', key,
        'format', 'revision', 'lease_until', 'tick', 'delay_from', 'replica', 'run', 'held', 'wanted')
    local written = (found[1] or ARGV[1]) == ARGV[1]
        and (found[2] or '0') == revision
        and tonumber(not_before) <= now
    if written then
        found = {
            ARGV[1],
            string.format('%.0f', math.max(revision + 1, now)),
            string.format('%.0f', lease + now * from_now),
            tick, delay_from, replica, run, held, wanted,
        }
        redis.call('HSET', key,
            'format', found[1], 'revision', found[2], 'lease_until', found[3], 'tick', tick,
            'delay_from', delay_from, 'replica', replica, 'run', run, 'held', held, 'wanted', wanted)
    end
    answers[place] = { written and 1 or 0, found[1] or '0', { unpack(found, 2) } }
end
return { now, answers }
