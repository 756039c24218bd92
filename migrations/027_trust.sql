-- The keys that each public follow list, mute list and report names, 32 bytes each.
create table trust_lists (
  community integer not null references communities on delete cascade,
  seq bigint not null,
  author text collate "C" not null,
  kind integer not null,
  keys bytea not null,
  primary key (community, seq)
);
-- Keys do not compress.
alter table trust_lists alter keys set storage external;
create index trust_lists_by_author on trust_lists (author, community);
grant select, insert, delete on trust_lists to :runtime;
select journal_table('trust_lists');
insert into consumer_tables values ('trust_lists', 'trust');

-- A list that was only replaced stays until the consumer has its successor.
create function erase_from_trust_lists(c integer, removals pending_removals[], grace integer) returns boolean
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
as $$
begin
  delete from trust_lists where community = c
    and seq = any (array(select seq from unnest(removals) where type = 'event' and action <> 'replaced'));
  return false;
end $$;
