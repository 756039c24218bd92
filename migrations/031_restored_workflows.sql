-- The version at which a restore paused a workflow. It tells that from one that was off already, or has been applied since.
alter table workflows add column restored_version integer;
