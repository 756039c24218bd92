import type { Connection } from '../../../schema/database.ts';
import type { Sql } from '../../../schema/sql.ts';
import { allowForPooler, openPool, withSession } from '../../../subsystems/postgres/index.ts';
import {
  type Finding,
  fail,
  hasFailed,
  notChecked,
  pass,
  run,
  type Verdict,
  verdictOf,
} from '../../core/command-line/finding.ts';
import { FEATURES } from '../../relay.ts';
import { consumerNames } from '../../runtime/consumers/catalogue.ts';
import { type Database, openDatabase, openStore } from '../../runtime/database.ts';
import { readSettings, type Settings } from '../../runtime/settings.ts';
import { checkClock, checkConsumers, checkDurability, checkMigrated, checkRoles, checkWatermark } from './database.ts';
import { checkFileLimit, checkSettings } from './machine.ts';
import { checkKeys, checkSecret } from './secret.ts';
import { checkBus, checkObjects } from './services.ts';
import { checkUsage } from './usage.ts';

const OF_TABLES = ['roles', 'secret', 'watermark', 'consumers'];
const OF_DATABASE = ['durability', 'clock', 'migrations', ...OF_TABLES];

const SETTINGS_REMEDY = 'See docs/settings.md.';
const DATABASE_REMEDY = 'Put the other failures right first. Then see that Postgres is running, and not overloaded.';
const BUS_REMEDY = 'Check REDIS_URL, that its server is running, and that its user may publish and subscribe.';
const OBJECTS_REMEDY =
  'Check MERIDIAN_S3_BUCKET, MERIDIAN_S3_ENDPOINT and AWS_*, or without a bucket, the data folder.';

/** Goes through the databases and then the services, and holds the connections in between. */
async function* examineParts(settings: Settings): AsyncGenerator<Finding> {
  const pools: Sql[] = [];
  /** The databases whose tables can be read, shard 0 first. */
  const readable: Sql[] = [];
  let database: Database | undefined;

  async function* examineShards(): AsyncGenerator<Finding> {
    const store = openStore(database as Database);
    try {
      await store.shards.refresh();
    } catch (error) {
      yield { check: 'shards', ...verdictOf(error, 'Put "secret" and "roles" right first.') };
    } finally {
      await store.close();
    }
    for (const { name, connection } of store.shards.others) {
      for await (const finding of examine(async () => connection)) yield { ...finding, shard: name };
    }
  }

  async function* examine(find: () => Promise<Connection>): AsyncGenerator<Finding> {
    let sql: Sql;
    try {
      const connection = await find();
      sql = openPool(await withSession(connection, '', (first) => allowForPooler(connection, first)), 1);
      pools.push(sql);
    } catch (error) {
      yield { check: 'database', ...verdictOf(error, DATABASE_REMEDY) };
      return yield* notChecked(OF_DATABASE, 'database');
    }
    const check = (name: string, work: (sql: Sql) => Promise<Verdict | Verdict[]>): Promise<Finding[]> =>
      run(name, () => work(sql), DATABASE_REMEDY);
    yield { check: 'database', ...pass("Postgres lets the relay's role in.") };
    yield* await check('durability', checkDurability);
    yield* await check('clock', checkClock);
    const migrations = await check('migrations', checkMigrated);
    yield* migrations;
    if (hasFailed(migrations)) return yield* notChecked(OF_TABLES, 'migrations');
    const [opened, home] = [database as Database, readable.push(sql) === 1];
    yield* await check('roles', checkRoles);
    yield* await check('secret', () =>
      checkKeys(sql, opened.secret, home ? checkSecret(opened, settings.dataDir) : []),
    );
    yield* await check('watermark', checkWatermark);
    yield* await check('consumers', () => checkConsumers(sql, consumerNames(FEATURES, settings)));
  }
  try {
    yield* examine(async () => {
      database = await openDatabase(settings, { create: false, asItIs: true });
      return database.connection;
    });
    if (readable.length > 0) yield* examineShards();
    yield* await run('bus', () => checkBus(settings, readable[0]), BUS_REMEDY);
    yield* await run('objects', () => checkObjects(settings, readable), OBJECTS_REMEDY);
    const opened = database;
    if (opened) yield* await run('usage', () => checkUsage(settings, opened.secret), SETTINGS_REMEDY);
  } finally {
    await Promise.all(pools.map((sql) => sql.end({ timeout: 1 })));
    await database?.close();
  }
}

/** Looks at the deployment that the environment names, with the rights of a relay. It only reads. */
export async function* examineDeployment(env: NodeJS.ProcessEnv): AsyncGenerator<Finding> {
  yield { check: 'files', ...checkFileLimit() };
  let settings: Settings;
  try {
    settings = readSettings(env);
  } catch (error) {
    for (const line of (error as Error).message.split('\n'))
      yield { check: 'settings', ...fail(line, SETTINGS_REMEDY) };
    return yield* notChecked(['database', ...OF_DATABASE, 'bus', 'objects'], 'settings');
  }
  yield* await run('settings', () => checkSettings(settings, env), SETTINGS_REMEDY);
  for (const { doctor } of FEATURES) if (doctor) yield* await doctor(settings);
  yield* examineParts(settings);
}
