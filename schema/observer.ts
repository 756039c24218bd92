// What an agent tells its owner of its work. The live frames are those of Buzz's NIP-AO.

/** One step of a turn. */
export interface ObserverFrame {
  /** It rises by one with each frame, so a gap shows that some were dropped. */
  readonly seq: number;
  readonly timestamp: string;
  /** `turn_started`, `acp_read`, `acp_write` or `session_resolved`. */
  readonly kind: string;
  readonly channelId?: string | null;
  /** The id of the message that began the turn. */
  readonly turnId?: string | null;
  /** For `acp_read`, a message from the agent with its `method` and `params`. */
  readonly payload: Record<string, unknown>;
}

/** An agent's last turns are kept in this many addressable events, whose `d` tags count from 0. */
export const KEPT_TURNS = 20;
