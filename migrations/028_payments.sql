-- A community's NIP-47 connection, with its secret.
create table wallets (
  community integer primary key references communities on delete cascade,
  sealed bytea not null
);

-- The invoices whose fate is not known yet. One that was paid goes in the transaction that records its grant.
create table invoices (
  community integer not null references communities on delete cascade,
  id text collate "C" not null,
  pubkey text not null,
  -- A keyed digest of the buyer's network.
  network text not null,
  sats bigint not null,
  seconds integer not null,
  -- The connection that made it, which the community may have replaced since.
  sealed bytea not null,
  -- Both are null until the wallet has answered.
  bolt11 text,
  payment_hash text,
  created timestamptz not null default now(),
  expires timestamptz not null,
  check_at timestamptz not null,
  primary key (community, id)
);
grant select, insert, update, delete on wallets, invoices to :runtime;
select journal_table('wallets'), journal_table('invoices');
