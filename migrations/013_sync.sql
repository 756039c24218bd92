-- How far `meridian sync` has come with a relay that has no negentropy. `link` is a digest of the relay's URL and of
-- all that decides which events cross.
create table sync_cursors (
  community integer not null references communities on delete cascade,
  link text not null,
  -- The other relay's events up to this created_at are here.
  pulled bigint not null default 0,
  -- The log up to this number has been offered to it.
  pushed bigint not null default 0,
  -- When a pull last went all the way back, in Unix seconds.
  walked bigint not null default 0,
  primary key (community, link)
);

-- The events in some ranges of the log: their numbers, and in the same order their ids in hex. `substr` counts all the
-- characters of a short text, and a cast would unpack all of a long one.
create function read_ids(c integer, firsts bigint[], lasts bigint[], out seqs bytea, out ids text)
language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  select coalesce(string_agg(int8send(e.seq), ''), ''), coalesce(string_agg(e.hex, ''), '')
  into seqs, ids
  from (select unnest(firsts) low, unnest(lasts) high) q, lateral (
    select seq, substr(case when octet_length(body) < 2048 then body::varchar(71)::text else body end, 8, 64) as hex
    from events where community = c and seq between q.low and q.high
    union all select seq, encode(event_id, 'hex') from archived where community = c and seq between q.low and q.high
    offset 0) e;
end $$;

grant select, insert, update on sync_cursors to :runtime;
