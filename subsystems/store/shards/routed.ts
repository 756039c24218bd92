import type postgres from 'postgres';
import type { Sql } from '../../../schema/sql.ts';

type Query = postgres.PendingQuery<postgres.Row[]>;
type Make = (pool: Sql) => PromiseLike<unknown>;
/** Runs the work on the right pool, perhaps more than once. */
export type Route = (work: (pool: Sql) => PromiseLike<unknown>) => Promise<unknown>;

const recipes = new WeakMap<object, Make>();

/**
 * A client whose statements, batches and transactions go by `route`. A statement is a real one, so that it can be a
 * fragment or part of a batch, but awaiting it runs a copy. Anything else, such as a stream, goes to `current`.
 */
export function routedSql(current: () => Sql, route: Route): Sql {
  const routed = (make: Make, query = make(current()) as Query & { isRaw?: unknown }): unknown => {
    // `values()` and `raw()` mark the original.
    const copy: Make = (pool) => Object.assign(make(pool), { isRaw: query.isRaw });
    let result: Promise<unknown> | undefined;
    const run = (): Promise<unknown> => (result ??= route(copy));
    recipes.set(query, copy);
    return Object.assign(query, {
      // biome-ignore lint/suspicious/noThenProperty: a statement runs when it is awaited
      then: (...handlers: []) => run().then(...handlers),
      catch: (...handlers: []) => run().catch(...handlers),
      finally: (...handlers: []) => run().finally(...handlers),
      execute: run,
    });
  };
  const own = {
    batch: (queries: Query[]) =>
      route((pool) => pool.batch(queries.map((query) => (recipes.get(query)?.(pool) ?? query) as Query))),
    begin: (...args: Parameters<Sql['begin']>) => route((pool) => pool.begin(...args)),
    unsafe: (...args: Parameters<Sql['unsafe']>) => routed((pool) => pool.unsafe(...args)),
  };
  return new Proxy((() => undefined) as unknown as Sql, {
    get: (_, key) => Reflect.get(Object.hasOwn(own, key) ? own : current(), key),
    apply: (_, __, args: [TemplateStringsArray]) =>
      Array.isArray(args[0]?.raw) ? routed((pool) => pool(...args)) : current()(...args),
  });
}
