import { Refusal } from '../../../schema/reasons.ts';
import type { StaffIssuer } from '../../../schema/workspace.ts';
import type { Caller } from '../../core/http/caller.ts';
import { signer } from '../../core/http/management.ts';
import { jsonResponse, refusalResponse } from '../../core/transport/responses.ts';
import { parse } from './caller.ts';
import { beginSignIn, finishSignIn, returnSchema } from './oidc.ts';
import { admit, staffEndpoint, staffIssuerOf } from './staff.ts';

/** What `GET /api/staff` tells anyone. */
export interface StaffOffer {
  /** The host of the issuer, if staff can sign in. */
  readonly issuer?: string;
  /** Where its owners manage its domains, hand it over and close it. */
  readonly hosting?: string;
}

/** A sign-in has the relay call the issuer, so it costs as much as this many requests. */
const COST = 100;

function respond(result: unknown): Response {
  return result instanceof Refusal
    ? refusalResponse(result)
    : jsonResponse(result, 200, { 'cache-control': 'no-store' });
}

async function withIssuer(caller: Caller, work: (issuer: StaffIssuer) => Promise<unknown>): Promise<Response> {
  const { tenant } = caller;
  const found = async (): Promise<StaffIssuer | Refusal> => tenant.confirm().then(() => staffIssuerOf(tenant));
  const issuer = caller.spend('requests', COST) ?? (await tenant.pod.errors.guard(found()));
  return respond(issuer instanceof Refusal ? issuer : await work(issuer));
}

export async function getStaff({ tenant }: Caller): Promise<Response> {
  const issuer = await tenant.pod.errors.guard(staffIssuerOf(tenant));
  if (issuer instanceof Refusal && issuer.prefix === 'error') return respond(issuer);
  const offer: StaffOffer = {
    issuer: issuer instanceof Refusal ? undefined : new URL(issuer.issuer).host,
    hosting: tenant.pod.settings.hosting?.origin,
  };
  return respond(offer);
}

export function postStaffSignIn(caller: Caller): Promise<Response> {
  return withIssuer(caller, (issuer) => beginSignIn(staffEndpoint(caller, issuer)));
}

/** Admits the key that signs the call. */
export async function postStaffAdmission(caller: Caller, input: unknown): Promise<Response> {
  const { tenant } = caller;
  const key = signer(caller);
  if (key instanceof Refusal) return respond(key);
  const returned = parse(returnSchema, input);
  if (returned instanceof Refusal) return respond(returned);
  return withIssuer(caller, async (issuer) => {
    const person = await finishSignIn(staffEndpoint(caller, issuer), returned);
    if (person instanceof Refusal) return person;
    return tenant.act(tenant.view.community.self, () => admit(tenant, issuer.issuer, person, key));
  });
}
