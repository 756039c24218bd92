import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { Redis } from 'ioredis';
import { freePort } from './postgres.ts';
import { need } from './tools.ts';

export type TestRedis = Awaited<ReturnType<typeof startRedis>>;

/** A real `redis-server` of the test's own, to kill, freeze and start again. */
export async function startRedis() {
  need('Redis');
  const port = await freePort();
  let child: ChildProcess;
  const abandon = () => child.kill('SIGKILL');
  const server = {
    port,
    url: `redis://127.0.0.1:${port}`,
    async start() {
      child = spawn('redis-server', ['--port', String(port), '--bind', '127.0.0.1', '--save', ''], { cwd: tmpdir() });
      process.on('exit', abandon);
      await new Promise((resolve, reject) => {
        child.stdout?.on('data', (text) => String(text).includes('Ready to accept') && resolve(undefined));
        child.on('error', reject).on('exit', () => reject(new Error('redis-server did not start')));
      });
    },
    async kill() {
      process.off('exit', abandon);
      if (child.kill('SIGKILL')) await once(child, 'exit');
    },
    pid: () => child.pid as number,
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    /** Shows each command that the server runs, until the returned connection is disconnected. */
    async monitor(ran: (command: string[]) => unknown) {
      const monitor = await new Redis(server.url, { lazyConnect: true, protocol: 2 }).monitor();
      return monitor.on('monitor', (_time, command: string[]) => ran(command));
    },
    async command(name: string, ...args: string[]) {
      const client = new Redis(server.url);
      return client.call(name, ...args).finally(() => client.disconnect());
    },
  };
  await server.start();
  return server;
}
