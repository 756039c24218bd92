import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { EXIT, Failure } from '../../../schema/failure.ts';

const MAJORS = [18, 17, 16, 15];

/** The folder of the system's PostgreSQL programs: those of version `major`, or else the newest supported. */
export function findBinaries(major?: number): string | undefined {
  const wanted = major ? [major] : MAJORS;
  const packaged = wanted.flatMap((version) => [
    `/usr/lib/postgresql/${version}/bin`,
    `/usr/pgsql-${version}/bin`,
    ...['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew'].map(
      (prefix) => `${prefix}/opt/postgresql@${version}/bin`,
    ),
  ]);
  const installed = [...packaged, ...(process.env.PATH ?? '').split(delimiter)].filter((folder) =>
    ['initdb', 'postgres'].every((name) => existsSync(join(folder, name))),
  );
  const majors = installed.map(majorOf);
  return installed[majors.indexOf(wanted.find((version) => majors.includes(version)) ?? 0)];
}

export function requireBinaries(major?: number, purpose = 'which made its data'): string {
  const folder = findBinaries(major);
  if (folder) return folder;
  const need = major ? `PostgreSQL ${major}, ${purpose}` : 'PostgreSQL 15 to 18';
  throw new Failure(
    EXIT.config,
    `The embedded database needs ${need}. Set DATABASE_URL, or install it:\n  ${installCommand(major)}`,
  );
}

/** The shell command that installs PostgreSQL on this kind of machine. */
export function installCommand(major?: number): string {
  if (process.platform === 'darwin') return `brew install postgresql@${major ?? MAJORS[0]}`;
  const sudo = process.getuid?.() === 0 ? '' : 'sudo ';
  return `${sudo}apt-get update && ${sudo}apt-get install -y postgresql${major ? `-${major}` : ''}`;
}

export function majorOf(folder: string): number {
  const banner = execFileSync(join(folder, 'postgres'), ['--version'], { encoding: 'utf8', cwd: '/' });
  return Number(/\d+/.exec(banner)?.[0]);
}
