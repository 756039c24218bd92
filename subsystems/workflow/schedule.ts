import { Cron } from 'croner';
import { unlessThrown } from '../../schema/errors.ts';
import type { Trigger } from './definition.ts';

type Schedule = Extract<Trigger, { on: 'schedule' }>;

/** The first tick after `now`, if there is one. An interval keeps in step with its `last` tick. */
export function nextTick(trigger: Trigger, now: number, last = now): number | undefined {
  if (trigger.on !== 'schedule') return undefined;
  if (trigger.interval) return now + trigger.interval * 1000 - ((now - last) % (trigger.interval * 1000));
  return new Cron(trigger.cron as string, { timezone: trigger.timezone ?? 'UTC' }).nextRun(new Date(now))?.getTime();
}

export function scheduleFault(schedule: Schedule): [field: string, cause: string] | undefined {
  const { cron, interval, timezone } = schedule;
  if ((cron === undefined) === (interval === undefined)) return ['on', 'it needs exactly one of cron and interval'];
  if (cron === undefined) return timezone ? ['timezone', 'it goes with cron, not with interval'] : undefined;
  if (!unlessThrown(() => new Intl.DateTimeFormat('en', { timeZone: timezone })))
    return ['timezone', 'it must be a zone such as Europe/Berlin'];
  try {
    return nextTick(schedule, Date.now()) ? undefined : ['cron', 'that time never comes'];
  } catch (error) {
    return ['cron', (error as Error).message.replace(/^CronPattern: /, '')];
  }
}
