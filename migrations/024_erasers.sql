-- Each feature names the function that erases from its tables, so that a new one need not replace `finish_removals`.

create function erase_from_uploads(c integer, removals pending_removals[], grace integer) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  seqs bigint[] := array(select seq from unnest(removals) where type = 'event' and action <> 'replaced');
  posted record;
begin
  if (select true from attachments where community = c and seq = any (seqs) limit 1) is null then
    return false;
  end if;
  perform claim(c, null);
  -- An upload goes with the last event in which its owner has posted it.
  for posted in
    with gone as (
      delete from attachments where ctid = any (array(
        select ctid from attachments where community = c and seq = any (seqs) limit 200)) returning sha256, owner)
    select distinct * from gone
  loop
    perform drop_uploads(c, posted.sha256, posted.owner) where not exists (
      select from attachments a where community = c and sha256 = posted.sha256 and owner = posted.owner
        and (select true from stored s where s.community = c and s.seq = a.seq limit 1));
  end loop;
  return found;
end $$;

-- Erases a piece of what other tables hold of these removals, and then forgets them. Says whether more is left. A key
-- that vanishes also loses what it did up to `grace` seconds later, since its clock may be behind.
drop function finish_removals;
create function finish_removals(c integer, keys text[], untils bigint[], grace integer, erasers text[])
returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  removals pending_removals[] := array(
    select (select r from pending_removals r where community = c and key = q.key and until = q.until)
    from unnest(keys, untils) q(key, until));
  eraser text;
  more boolean;
begin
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
  delete from pending_removals where ctid = any (array(
    select (select ctid from pending_removals where community = c and key = r.key and until = r.until and seq = r.seq)
    from unnest(removals) r order by r.key));
  return false;
end $$;
