import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';
import { offer } from './offers.ts';

export const pages: Pages = {
  names: { view: lazy(async () => (await import('./names.tsx')).Names), needs: 'write', label: 'Names' },
  staff: {
    view: lazy(async () => (await import('./staff.tsx')).StaffSignIn),
    label: 'Staff sign-in',
    offered: () => offer().issuer !== undefined,
  },
  sso: { view: lazy(async () => (await import('./staff.tsx')).StaffSettings), needs: 'own', label: 'Single sign-on' },
  hosting: {
    view: lazy(async () => (await import('./manage.tsx')).Hosted),
    needs: 'own',
    label: 'Hosting',
    offered: () => offer().hosting !== undefined,
  },
  register: { view: lazy(async () => (await import('./register.tsx')).Register), bare: true },
  operator: { view: lazy(async () => (await import('./operator.tsx')).Operator), bare: true },
  closed: { view: lazy(async () => (await import('./closed.tsx')).ClosedAddress), bare: true },
  welcome: { view: lazy(async () => (await import('./welcome.tsx')).Welcome) },
  oidc: { view: lazy(async () => (await import('./oidc.tsx')).Returned), bare: true },
};
