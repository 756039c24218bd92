import { EXIT, Failure } from '../../../schema/failure.ts';

/** Every fault of a database, with its remedy. The codes are stable: docs/database.md lists them. */
const REMEDIES = {
  'db-unreachable': 'Check that the server is running and that its address is right, then try again.',
  'db-silent': 'It is frozen, or the network drops what is sent to it. Try again once it answers.',
  'db-full': 'Make room there, and try again.',
  'db-busy': 'Nothing was changed. Try again when the other transaction has ended.',
  'db-tls':
    'Use the host name in the certificate, and name its authority in the URL: ?sslmode=verify-full&sslrootcert=/path/ca.pem',
  'db-refused': 'Check DATABASE_URL, or prepare the database with `meridian db init`.',
  'db-version': 'Use Postgres 15 or later.',
  'manifest-stale': 'Run `npm run schema`, and commit what it writes.',
  'role-powerful':
    'Take that away from the role, or name a new role and database in DATABASE_URL for `meridian db init` to create.',
  'owner-powerful': 'Run `meridian db init`, which gives the database to a role that cannot log in.',
  'schema-missing': 'Check DATABASE_URL, or prepare the database with `meridian db init`.',
  'schema-behind': 'Run `meridian db migrate`.',
  'schema-ahead': 'Run the release that migrated the database, or a later one.',
  'schema-drift': 'Undo the change: schema/schema.sql has each definition. Keep your own objects in another schema.',
  'schema-extra': 'Meridian works beside that. An added index slows writes, and a copy of rows escapes erasure.',
  'owner-drift': 'Run `meridian db init`, which gives them back to the owner role.',
  'rights-excess': 'Run `meridian db init`, which puts the rights back.',
  'rights-missing': 'Run `meridian db init`, which puts the rights back.',
} as const;

export type FaultCode = keyof typeof REMEDIES;

const MAY_PASS: readonly FaultCode[] = ['db-unreachable', 'db-silent', 'db-full', 'db-busy'];

export class DatabaseFault extends Failure {
  readonly code: FaultCode;
  readonly finding: string;
  readonly remedy: string;

  constructor(code: FaultCode, finding: string, options: ErrorOptions & { remedy?: string } = {}) {
    const remedy = options.remedy || REMEDIES[code];
    super(MAY_PASS.includes(code) ? EXIT.tryLater : EXIT.config, `${code}: ${finding}. ${remedy}`, options);
    this.code = code;
    this.finding = finding;
    this.remedy = remedy;
  }

  /** It is worth a warning, and no reason not to serve. */
  get harmless(): boolean {
    return this.code === 'schema-extra';
  }

  onShard(name: string): DatabaseFault {
    // `db init` changes roles only for the database that DATABASE_URL names.
    const how = this.code === 'owner-powerful' ? " Give it the shard's URL as DATABASE_URL." : '';
    return new DatabaseFault(this.code, `Shard ${name}: ${this.finding}`, { remedy: this.remedy + how });
  }
}

/** Ends a command with all the faults that matter, if there are any. */
export function refuse(all: readonly DatabaseFault[]): void {
  const faults = all.filter(({ harmless }) => !harmless);
  if (faults.length > 0) throw new Failure(faults[0].status, faults.map(({ message }) => message).join('\n'));
}
