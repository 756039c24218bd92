-- One entry for each batch. It covers the community's log from the entry before it up to `through`.
create table audit_entries (
  entry bigint not null,
  through bigint not null,
  community integer not null,
  size integer not null,
  acts integer not null,
  root bytea not null,
  hash bytea not null,
  primary key (community, entry)
);
create index audit_entries_by_seq on audit_entries (community, through);
create index audit_entries_with_acts on audit_entries (community, entry) where acts > 0;

-- Every signed head. Its published copy can be removed like any event, and proofs must outlive that.
create table audit_heads (
  entry bigint not null,
  community integer not null,
  event text not null,
  primary key (community, entry)
);

-- The chains that await a signature: the first and last entries that call for one, and since when.
create table audit_unsigned (
  community integer primary key references communities on delete cascade,
  first bigint not null,
  last bigint not null,
  since timestamptz not null default now()
) with (fillfactor = 50);

insert into consumer_tables values ('audit_entries', 'audit'), ('audit_heads', 'audit');

grant select, insert on audit_entries, audit_heads to :runtime;
grant select, insert, update, delete on audit_unsigned to :runtime;

-- The communities that have lost some of their history to a purge. None may be served again, or the runtime role could
-- remove a few audit entries by deleting a community, purging one piece and bringing it back.
create table purges (
  community integer primary key references communities on delete cascade
);

create function refuse_revival() returns trigger language plpgsql as $$
begin
  if exists (select from public.purges where community = old.id) then
    raise exception 'the community is being erased' using errcode = 'insufficient_privilege';
  end if;
  return new;
end $$;
create trigger revived before update of state on communities for each row
when (new.state <> old.state and new.state in ('active', 'suspended')) execute function refuse_revival();

grant select on purges to :runtime;
