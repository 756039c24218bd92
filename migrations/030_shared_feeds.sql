-- How far the log has been read for an app whose replicas share its feed.
create table shared_feeds (
  cursor bigint not null,
  community integer not null references communities on delete cascade,
  app text collate "C" not null,
  primary key (community, app)
) with (fillfactor = 70);

-- The items up to that cursor that no replica has acknowledged. From `due` on, one can be handed out.
create table shared_feed_items (
  seq bigint not null,
  due timestamptz not null,
  community integer not null references communities on delete cascade,
  deliveries integer not null,
  app text collate "C" not null,
  primary key (community, app, seq)
) with (fillfactor = 70);

create function erase_shared_feeds(c integer, removals pending_removals[], grace integer) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off
as $$
declare
  keys text[] := array(select target from unnest(removals) where type = 'author');
begin
  if cardinality(keys) > 0 then
    delete from shared_feeds where community = c and app = any (keys);
    delete from shared_feed_items where community = c and app = any (keys);
  end if;
  return false;
end $$;

grant select, insert, update, delete on shared_feeds, shared_feed_items to :runtime;
select journal_table('shared_feeds'), journal_table('shared_feed_items');
