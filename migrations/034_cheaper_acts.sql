-- A function in SQL that another one calls is planned anew for each call, which here is for each act in the log.
create or replace function act_row(a acts) returns json language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off
as $$
begin
  return coalesce(
    (select json_build_array(g.epoch, g.subject, g.scope, g.role, g.granter, g.justification,
       extract(epoch from g.recorded), extract(epoch from g.since), extract(epoch from g.until), g.admits,
       g.sponsor, g.kinds, g.interest)
     from grants g where g.community = a.community and g.seq = a.seq),
    (select json_build_array(v.number, v.actor, v.justification, extract(epoch from v.recorded), v.state)
     from channels v where v.community = a.community and v.seq = a.seq));
end $$;

-- How much longer it takes to delete than to detach, in postings. Detaching writes the row and its index entries anew,
-- which takes as long as deleting a small event. It reads nothing that is stored out of line.
create or replace function deletion_cost(e events) returns integer language sql stable as $$
  select greatest(0, pg_column_size(e.terms) / 16 + pg_column_size(e.body) / 1000 - 5)
$$;

-- It deletes the versions of the rows that it has read, so a removal that was noted again meanwhile stays.
create or replace function finish_removals(c integer, keys text[], untils bigint[], grace integer, erasers text[])
returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  removals pending_removals[];
  places tid[];
  eraser text;
  more boolean;
begin
  select coalesce(array_agg(removal), '{}'), array_agg(place) into removals, places
  from unnest(keys, untils) q(key, until), lateral (
    select r as removal, ctid as place from pending_removals r
    where community = c and key = q.key and until = q.until limit 1) pending;
  foreach eraser in array erasers loop
    execute format('select %I($1, $2, $3)', eraser) into more using c, removals, grace;
    if more then
      return true;
    end if;
  end loop;

  if exists (select from unnest(removals) where type = 'author') then
    perform claim(c, null);
    with unnamed as (
      delete from marks m using unnest(removals) r
      where r.type = 'author' and m.community = c and m.type = 'name-of' and m.key = r.target
        and (select at from acts a where a.community = c and a.seq = m.seq) <= to_timestamp(r.until + grace)
      returning m.detail)
    delete from marks where community = c and type = 'name' and key = any (array(select detail::json ->> 'name' from unnamed));
  else
    -- After a crash these are merely looked at again.
    set local synchronous_commit = off;
  end if;
  delete from pending_removals where ctid = any (places);
  return false;
end $$;

-- Acts and removals are read in one pass. A plain condition on `event_id` would let a plan that was made while there
-- were few removals read all of `acts_by_prefix` for each page.
create or replace function read_log(
  c integer, after bigint, most integer, up_to bigint, kinds integer[],
  with_removals boolean, with_acts boolean, with_erased boolean,
  out through bigint, out events bytea, out others json
) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
  select least(h.seq, up_to, (
    select seq from (
      (select e.seq from events e where e.community = c and e.seq > after and e.seq <= up_to
       order by 1 limit most)
      union all (select e.seq from archived e where e.community = c and e.seq > after and e.seq <= up_to
       order by 1 limit most)
      union all (select a.seq from acts a where a.community = c and a.seq > after and a.seq <= up_to
       order by 1 limit most)
      union all (select a.event_seq from acts a where a.community = c and a.event_seq > after and a.event_seq <= up_to
       order by 1 limit most)
    ) places order by seq offset most - 1 limit 1))
  into through from heads h where h.community = c;

  select string_agg(entry, '') into events from (
    select int8send(e.rank) || e.card || timestamptz_send(e.accepted_at) || boolsend(e.imported)
      || textsend(e.hex) as entry
    from stored e where e.community = c and e.seq > after and e.seq <= through and (kinds is null or e.kind = any (kinds))
    order by e.seq) wanted;

  select json_agg(entry) into others from (
    select json_build_object('type', 'erased', 'seq', a.event_seq, 'id', encode(a.event_id, 'hex')) as entry
    from acts a where with_erased and a.community = c and a.event_seq > after and a.event_seq <= through
      and (kinds is null or a.event_kind = any (kinds))
    union all
    select case when a.event_id is null then act_entry(a) else json_build_object(
      'type', 'removal', 'seq', a.seq, 'at', floor(extract(epoch from a.at) * 1000),
      'action', a.action, 'id', encode(a.event_id, 'hex'), 'eventSeq', a.event_seq, 'kind', a.event_kind,
      'audience', a.event_audience, 'terms', string_to_array(replace(array_to_string(a.event_terms, ' '), '-', ''), ' ')) end
    from acts a where (with_acts or with_removals) and a.community = c and a.seq > after and a.seq <= through
      and case when a.event_id is null then with_acts else with_removals and (kinds is null or a.event_kind = any (kinds)) end
  ) wanted;
end $$;
