import GLib from 'gi://GLib';
import { repeat } from './clock.js';

function spin() {
  let x = 0;
  for (let i = 0; i < 1e6; i++) x = (x + i) % 7;
  return x;
}
function onIdle() {
  spin();
  return GLib.SOURCE_REMOVE;
}
function turnLoop() {
  GLib.idle_add(GLib.PRIORITY_DEFAULT, onIdle);
  GLib.MainContext.default().iteration(false);
}
repeat(turnLoop, 800);
