import type { JSX } from 'preact';

const CIRCLE = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';

const PATHS = {
  attach: 'M20 11.5 12 19.5a5 5 0 0 1-7-7L13.5 4a3.3 3.3 0 0 1 4.7 4.7L10 17a1.6 1.6 0 0 1-2.3-2.3L15 7.5',
  close: 'M6 6l12 12M18 6 6 18',
  details: `${CIRCLE}M12 11v5M12 8v.01`,
  down: 'M12 5v14M6 13l6 6 6-6',
  edit: 'M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4',
  file: 'M6 3h8l5 5v13H6zM14 3v5h5',
  hash: 'M10 4 8 20M16 4l-2 16M5 9h15M4 15h15',
  huddle: 'M4 15v-3a8 8 0 0 1 16 0v3M4 14h3v6H5a1 1 0 0 1-1-1zM20 14h-3v6h2a1 1 0 0 0 1-1z',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  lock: 'M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3',
  menu: 'M4 7h16M4 12h16M4 17h16',
  more: 'M12 5a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1M12 11.5a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1M12 18a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1',
  next: 'M5 12h14M13 6l6 6-6 6',
  pin: 'M8 4h8M9.5 4v6L6.5 15h11l-3-5V4M12 15v6',
  react: `${CIRCLE}M8.5 14a4 4 0 0 0 7 0M9 10v.01M15 10v.01`,
  reply: 'M4 5h16v11H11l-5 4v-4H4z',
  search: 'M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5',
  send: 'M4 4l17 8-17 8 3-8zM7 12h7',
};

export type IconName = keyof typeof PATHS;

export function Icon({ of }: { of: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[of]} />
    </svg>
  );
}

interface ToolProps {
  icon: IconName;
  label: string;
  /** Makes it a link. */
  to?: string;
  onClick?(): unknown;
  expanded?: boolean;
}

/** A button that shows only its icon. */
export function Tool({ icon, label, to, onClick, expanded }: ToolProps): JSX.Element {
  const named = { class: 'button tool', 'aria-label': label, title: label };
  return to ? (
    <a {...named} href={to}>
      <Icon of={icon} />
    </a>
  ) : (
    <button {...named} type="button" aria-expanded={expanded} onClick={onClick}>
      <Icon of={icon} />
    </button>
  );
}
