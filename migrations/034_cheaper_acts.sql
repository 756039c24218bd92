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
