-- A read lease lets a pod trust a look at a head for 20 ms. `leased_to` names the pod that has one, or is '*' if several
-- have. Nobody else can move that head without waiting so long, whatever its version, and that wait ends the lease.
alter table heads add column leased_to text;

-- The lock tells readers at once that a writer is waiting, which the row cannot before the writer commits.
create function end_read_lease() returns trigger language plpgsql as $$
begin
  perform pg_advisory_xact_lock(23, old.community);
  perform pg_sleep(0.02);
  new.leased_to := null;
  return new;
end $$;

-- A sole holder's own events need not wait, since it knows of them. It names itself in `meridian.lease`.
create trigger leased before update of seq, epoch on heads for each row
when (old.leased_to is not null
  and (new.epoch <> old.epoch or old.leased_to is distinct from current_setting('meridian.lease', true)))
execute function end_read_lease();

-- `read_heads`, which also says for those of `leased` who may trust what it gives. The heads are read after the locks are
-- taken, so a writer either shows in them, or makes the lock fail, or has its whole wait still ahead.
create function read_heads(cs integer[], leased integer[])
returns table (community integer, seq bigint, epoch bigint, leased_to text) language plpgsql as $$
declare
  quiet integer[];
begin
  if exists (select from heads h where h.community = any (cs) and h.ends <= now()) then
    perform read_heads(cs);
  end if;
  quiet := array(select c from unnest(leased) c where pg_try_advisory_xact_lock_shared(23, c));
  return query
    select h.community, h.seq, h.epoch,
      case when h.community = any (quiet) and h.ends > clock_timestamp() + interval '20 milliseconds' then h.leased_to end
    from heads h where h.community = any (cs);
end $$;

-- Both functions below give index entries end to end, and the bodies in the same order, of about `most` bytes in all.
-- The next events at and below the sort key `floor`. They are all that lie above `lowest`, hot or archived.
create function read_older_events(c integer, time_keys uuid[], floor bigint, most integer,
  out head bigint, out lowest bigint, out horizon bigint, out entries bytea, out bodies bytea)
language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  select seq, coalesce((select a.horizon from archives a where community = c), -1) into head, horizon
  from heads where community = c;
  select least(floor, greatest(horizon, max((
    select rank - 1 from (
      select rank, sum(octet_length(body)) over (order by rank desc rows unbounded preceding) as bytes
      from events where by_time = key and rank <= floor and rank > horizon) running
    where bytes >= most limit 1))))
  into lowest from unnest(time_keys) key;
  select coalesce(string_agg(int8send(rank) || card, ''), ''), textsend(coalesce(string_agg(body || ']', ''), ''))
  into entries, bodies from unnest(time_keys) key, lateral (
    select rank, card, body from events where by_time = key and rank <= floor and rank > lowest order by rank desc) e;
end $$;

-- What the log has added and removed above the number `after`, up to `through`. Added events at and below the sort key
-- `floor` are left out, and so are those that are archived already, of which `archived` is the highest sort key.
create function read_changes(c integer, after bigint, floor bigint, most integer, out head bigint, out epoch bigint,
  out through bigint, out entries bytea, out bodies bytea, out removed bigint[], out archived bigint)
language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  select h.seq, h.epoch into head, epoch from heads h where community = c;
  through := least(head,
    (select seq from acts where community = c and seq > after order by seq offset most / 1024 limit 1),
    (select a.seq from archived a where community = c and a.seq > after order by a.seq offset most / 64 limit 1),
    (select seq from (
      select seq, sum(case when rank > floor then octet_length(body) else 64 end)
        over (order by seq rows unbounded preceding) as bytes
      from events where community = c and seq > after) running where bytes >= most limit 1));
  select coalesce(string_agg(int8send(rank) || card, ''), ''), textsend(coalesce(string_agg(body || ']', ''), ''))
  into entries, bodies from events where community = c and seq > after and seq <= through and rank > floor;
  removed := array(
    select event_seq from acts where community = c and seq > after and seq <= through and event_seq is not null);
  select coalesce(max(rank), -1) into archived from archived a where community = c and a.seq > after and a.seq <= through;
end $$;
