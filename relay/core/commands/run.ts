import { Refusal } from '../../../schema/reasons.ts';
import { asAccepted } from '../access/accepted-event.ts';
import { everGranted } from '../access/history.ts';
import { type Answer, admissionOf } from '../admission/admission.ts';
import { type Arrival, actorOf } from '../admission/rule.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { CommandDefinition, Planned } from './command.ts';

const REFUSED_BEFORE = new Refusal('blocked', 'this command was refused before; sign a new one');
const REPEATED = new Refusal('duplicate', 'already processed');

/** Carries out a verified command, once. Sent again, it changes nothing, whatever has happened since. */
export function runCommand(tenant: Tenant, arrival: Arrival): Promise<Answer> {
  const { view, store, pod } = tenant;
  const { event, json } = arrival;
  const admission = admissionOf(pod.features);
  const command = admission.commandOf(event) as CommandDefinition;
  const actor = actorOf(arrival);

  async function plan(): Promise<Planned> {
    const references = await admission.readReferences(tenant, [event]);
    const admitted = admission.admit(view, arrival, references);
    if (admitted instanceof Refusal) return admitted;
    const planned = await command.plan({ tenant, view, event, actor, references });
    if (planned instanceof Refusal || planned.keepIn === undefined) return planned;
    const kept = asAccepted(event, json, view, planned.keepIn ?? undefined);
    return { ...planned, events: [kept, ...(planned.events ?? [])] };
  }

  async function planOnce(): Promise<Planned> {
    const earlier = await store.workspace.earlier(event.id);
    if (earlier?.refused) return REFUSED_BEFORE;
    if (earlier) return command.refusesRepeat ? REPEATED : { idle: true, result: REPEATED.message };
    const planned = await plan();
    if (!(planned instanceof Refusal && command.changesAccess)) return planned;
    // A `members` community takes a command only from its author, and a stranger there must not make the relay write.
    const mayRecord = view.community.mode !== 'members' || (await everGranted(tenant, [event.pubkey])).size > 0;
    return mayRecord ? { quiet: true, refused: true, result: planned } : planned;
  }

  return tenant.act(actor, planOnce, event.id);
}
