-- Whether a seat's kind 48101 is stored. A pod that does not know the column stores that by itself.
alter table seats add column announced boolean not null default true;

-- For how many events in a row a workflow's filter has run out of time.
alter table workflows add column timeouts integer not null default 0;
