import './styles/base.css';
import './styles/layout.css';
import './styles/components.css';
import './styles/menu.css';
import './styles/chat.css';
import './styles/message.css';
import './styles/owner.css';
import { render } from 'preact';
import { Shell } from './shell.tsx';

render(<Shell />, document.getElementById('console') as HTMLElement);
