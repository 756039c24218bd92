import type { ExtraStatements } from '../../schema/jobs.ts';
import type { Queries, Statement } from '../../schema/sql.ts';
import { CommunitySql } from '../../schema/sql.ts';
import { type Table, type TableSet, table } from '../../schema/tables.ts';

export interface Price {
  readonly sats: number;
  /** How long a membership it buys. */
  readonly seconds: number;
}

export interface Invoice extends Price {
  readonly id: string;
  readonly pubkey: string;
  readonly sealed: Buffer;
  readonly bolt11: string | null;
  readonly payment_hash: string | null;
  readonly created: Date;
  readonly expires: Date;
}

type Order = Pick<Invoice, 'id' | 'pubkey' | keyof Price> & { readonly network: string };

/** A row that has no invoice after this long was left by a pod that died. Nobody was shown it. */
const MAKING = '30 seconds';

export const walletPurpose = (self: string): string => `wallet ${self}`;

const sealed: Table['sealed'] = { column: 'sealed', purpose: (_row, { self }) => walletPurpose(self) };

export const paymentTables: TableSet = {
  copied: [
    table('wallets', 'sealed', { sealed }),
    table('invoices', 'id pubkey network sats seconds sealed bolt11 payment_hash created expires check_at', { sealed }),
  ],
};

/** One community's wallet and open invoices. */
export class PaymentStore extends CommunitySql {
  async wallet(): Promise<Buffer | undefined> {
    const [row] = await this.sql<{ sealed: Buffer }[]>`select sealed from wallets where community = ${this.community}`;
    return row?.sealed;
  }

  /** For an act's own statements. */
  putWallet(sql: Queries, sealed: Buffer | undefined): Statement {
    if (!sealed) return sql`delete from wallets where community = ${this.community}`;
    return sql`
      insert into wallets values (${this.community}, ${sealed}) on conflict (community) do update set sealed = excluded.sealed`;
  }

  /**
   * The key's invoice that has a minute or more left, or else a new row without one, if the bounds leave room. The
   * wallet's row is the lock that makes them hold across pods.
   */
  async reserve(
    { id, pubkey, network, sats, seconds }: Order,
    most: { all: number; network: number },
    along: ExtraStatements,
  ): Promise<Invoice | undefined> {
    const community = this.community;
    const [, [made], [earlier]] = await this.sql.run((sql) => {
      const usable = () => sql`
        from invoices where community = ${community} and pubkey = ${pubkey}
          and expires > now() + case when bolt11 is null then interval '0' else interval '1 minute' end`;
      return sql.batch([
        sql`select from wallets where community = ${community} for update`,
        sql<Invoice[]>`
          insert into invoices (community, id, pubkey, network, sats, seconds, sealed, expires, check_at)
          select community, ${id}, ${pubkey}, ${network}, ${sats}, ${seconds}, sealed, ends, ends
          from wallets, (select now() + ${MAKING}::interval as ends) t
          where community = ${community} and not exists (select ${usable()}) and (
            select count(*) < ${most.all} and count(*) filter (where network = ${network}) < ${most.network}
            from invoices where community = ${community})
          returning *`,
        sql<Invoice[]>`select * ${usable()} limit 1`,
        ...along(sql),
      ]);
    });
    return (made ?? earlier) as Invoice | undefined;
  }

  /** Gives nothing if the row has been given up meanwhile. */
  async fill(
    id: string,
    made: { bolt11: string; hash: string; expires: Date },
    along: ExtraStatements,
  ): Promise<Invoice | undefined> {
    const [[invoice]] = await this.sql.run((sql) =>
      sql.batch([
        sql<Invoice[]>`
          update invoices set bolt11 = ${made.bolt11}, payment_hash = ${made.hash}, expires = ${made.expires},
            check_at = now()
          where community = ${this.community} and id = ${id} returning *`,
        ...along(sql),
      ]),
    );
    return invoice as Invoice | undefined;
  }

  async has(id: string): Promise<boolean> {
    return (await this.sql`select from invoices where community = ${this.community} and id = ${id}`).length > 0;
  }

  async count(): Promise<number> {
    const [{ count }] = await this.sql<{ count: number }[]>`
      select count(*) from invoices where community = ${this.community}`;
    return count;
  }

  /** Until the next invoice is due for a check. None if there are no invoices. */
  async waitMs(): Promise<number | null> {
    const [{ ms }] = await this.sql<{ ms: number | null }[]>`
      select extract(epoch from min(check_at) - now())::float8 * 1000 as ms from invoices where community = ${this.community}`;
    return ms;
  }

  /** Those that are due. Each is due again after a twentieth of its age, so a wallet that is away is asked ever less. */
  async takeDue(most: number): Promise<Invoice[]> {
    await this.sql`delete from invoices where community = ${this.community} and bolt11 is null and expires <= now()`;
    return this.sql<Invoice[]>`
      update invoices set check_at = now() + least(greatest((now() - created) / 20, interval '2 s'), interval '1 h')
      where community = ${this.community} and id = any (array(
        select id from invoices where community = ${this.community} and bolt11 is not null and check_at <= now()
        order by check_at limit ${most}))
      returning *`;
  }

  /** For an act's own statements. */
  removal(sql: Queries, id: string): Statement {
    return sql`delete from invoices where community = ${this.community} and id = ${id}`;
  }

  async remove(id: string): Promise<void> {
    await this.sql.run((sql) => this.removal(sql, id));
  }
}
