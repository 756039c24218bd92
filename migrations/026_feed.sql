-- Each channel's events in the order of the log. `class` is 0 for a top-level message, 1 for a reply and 2 for the rest.
create table channel_events (
  seq bigint not null,
  community integer not null references communities on delete cascade,
  scope integer not null,
  -- The hint of its author's key. An imported event has none, and is never unread.
  author integer,
  class smallint not null,
  primary key (community, scope, class, seq)
);

-- The messages that concern a person. `person` and `thread` are the first 52 bits of a key and of a root's id, or 0.
create table inbox_items (
  person bigint not null,
  seq bigint not null,
  thread bigint not null,
  community integer not null references communities on delete cascade,
  scope integer not null,
  primary key (community, person, seq)
);
create index inbox_items_by_event on inbox_items (community, seq);

insert into consumer_tables values ('channel_events', 'feed'), ('inbox_items', 'feed');

-- How far a key has read in a channel, or in one of its threads.
create table read_marks (
  thread bigint not null,
  seq bigint not null,
  community integer not null references communities on delete cascade,
  scope integer not null,
  pubkey text collate "C" not null,
  primary key (community, pubkey, scope, thread)
) with (fillfactor = 70);

create function erase_read_marks(c integer, removals pending_removals[], grace integer) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off
as $$
declare
  keys text[] := array(select target from unnest(removals) where type = 'author');
begin
  if cardinality(keys) > 0 then
    delete from read_marks where community = c and pubkey = any (keys);
  end if;
  return false;
end $$;

grant select, insert, delete on channel_events, inbox_items to :runtime;
grant select, insert, update, delete on read_marks to :runtime;
select journal_table('channel_events'), journal_table('inbox_items'), journal_table('read_marks');
