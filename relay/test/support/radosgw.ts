import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './postgres.ts';

export const S3_KEYS = { accessKeyId: 'test-access-key', secretAccessKey: 'test-secret-key' };

function configuration(folder: string, fsid: string, monitor: string, port: number): string {
  return `[global]
fsid = ${fsid}
mon host = ${monitor}
public addr = 127.0.0.1
cluster addr = 127.0.0.1
ms bind msgr1 = false
auth cluster required = none
auth service required = none
auth client required = none
ms mon client mode = crc
run dir = ${folder}
crash dir = ${folder}
admin socket =
log file = ${folder}/log
mon cluster log file = /dev/null
mon data = ${folder}/mon
mon data avail crit = 0
paxos propose interval = 0.01
paxos min wait = 0.01
osd data = ${folder}/osd
osd objectstore = memstore
memstore device bytes = 4294967296
osd crush chooseleaf type = 0
osd pool default size = 1
osd pool default pg num = 1
osd pool default pgp num = 1
osd pool default pg autoscale mode = off
rgw data = ${folder}
rgw frontends = beast endpoint=127.0.0.1:${port}
rgw thread pool size = 32
rgw enable gc threads = false
rgw enable lc threads = false
`;
}

/** Ceph's S3 gateway on loopback, over one monitor and one OSD that keeps its objects in memory. */
class Radosgw {
  readonly #folder = mkdtempSync(join(tmpdir(), 'meridian-s3-'));
  readonly #conf = join(this.#folder, 'ceph.conf');
  readonly #daemons: ChildProcess[] = [];
  readonly #abandon = () => this.#daemons.map((daemon) => daemon.kill('SIGKILL'));

  async start(): Promise<string> {
    process.on('exit', this.#abandon);
    const [fsid, osd, port] = [randomUUID(), randomUUID(), await freePort()];
    const [monitor, map] = [`[v2:127.0.0.1:${await freePort()}]`, join(this.#folder, 'monmap')];
    writeFileSync(this.#conf, configuration(this.#folder, fsid, monitor, port));
    mkdirSync(join(this.#folder, 'osd'));
    await this.#run('monmaptool', '--create', '--fsid', fsid, '--addv', 'a', monitor, map);
    await this.#run('ceph-mon', '--mkfs', '-i', 'a', '--monmap', map);
    this.#daemon('ceph-mon', '-i', 'a');
    await this.#run('ceph', 'osd', 'new', osd);
    await this.#run('ceph-osd', '--mkfs', '-i', '0', '--osd-uuid', osd);
    this.#daemon('ceph-osd', '-i', '0');
    const keys = ['--access-key', S3_KEYS.accessKeyId, '--secret', S3_KEYS.secretAccessKey];
    await this.#run('radosgw-admin', 'user', 'create', '--uid=test', '--display-name=Test', ...keys);
    const gateway = this.#daemon('radosgw');
    const endpoint = `http://127.0.0.1:${port}`;
    while (!(await fetch(endpoint, { method: 'HEAD' }).catch(() => undefined))?.ok) {
      if (gateway.exitCode !== null) throw new Error(readFileSync(join(this.#folder, 'log'), 'utf8').slice(-2000));
      await sleep(100);
    }
    return endpoint;
  }

  async stop(): Promise<void> {
    process.off('exit', this.#abandon);
    await Promise.all(this.#daemons.map((daemon) => daemon.kill('SIGKILL') && once(daemon, 'exit')));
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #run(program: string, ...args: string[]) {
    return promisify(execFile)(program, ['-c', this.#conf, ...args], { timeout: 180_000 });
  }

  #daemon(program: string, ...args: string[]): ChildProcess {
    const daemon = spawn(program, ['-c', this.#conf, '-f', ...args], { stdio: 'ignore' });
    this.#daemons.push(daemon);
    return daemon;
  }
}

/** Listens at a URL that answers with the S3 server's, and starts that server at the first request. */
export async function offerS3() {
  let radosgw: Radosgw | undefined;
  let started: Promise<string> | undefined;
  const desk = createServer((_request, response) => {
    radosgw ??= new Radosgw();
    started ??= radosgw.start();
    started.then(
      (endpoint) => response.end(endpoint),
      (error) => response.writeHead(500).end(`S3 did not start.\n${error}`),
    );
  });
  await once(desk.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(desk.address() as AddressInfo).port}`,
    async stop() {
      desk.close().closeAllConnections();
      await radosgw?.stop();
    },
  };
}
