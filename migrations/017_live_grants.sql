-- Of a community's grants up to number `through`, the ones that still decide something. A pod loads those and the later
-- ones. Pods write it from their views, and without it a load only takes longer.
create table live_grants (
  community integer primary key references communities on delete cascade,
  through bigint not null,
  seqs bigint[] not null
);
select journal_table('live_grants');
grant select, insert, update, delete on live_grants to :runtime;
