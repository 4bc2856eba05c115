//! A Plan as a containerlab topology file.
//!
//! containerlab passes the file through Go's templates and the shell's variable substitution, and
//! only then reads it, as YAML 1.1. So every string in it is written by [`quoted`].

mod sheet;

pub use sheet::{GuestSheet, SheetBgp, SheetLink, guest_sheets};

use std::path::Path;

use edgelab_topology::guest::{Bind, Container};
use edgelab_topology::plan::{Medium, Node, Plan, Role, Segment};

/// The label that every container of a lab carries, a guest's too. Its value is the lab's name.
pub const LAB_LABEL: &str = "edgelab.lab";
/// Where each of our nodes sees the lab's state folder.
pub const STATE_MOUNT: &str = "/lab";

/// The text of `NAME.clab.yml`. Our nodes run `image`, and bind `NAME.state` from beside the file.
pub fn render(plan: &Plan, image: &str) -> String {
    render_with_data(plan, image, None)
}

/// The same for a state folder that links to `data` elsewhere, which the core and the databases then bind
/// at the same path.
pub fn render_with_data(plan: &Plan, image: &str, data: Option<&Path>) -> String {
    let mut lines = vec![preamble(plan, image), "\n  nodes:".into()];
    let mut sheets = guest_sheets(plan).into_iter();
    let mut section = "";
    for node in &plan.nodes {
        if std::mem::replace(&mut section, heading(&node.role)) != section {
            lines.push(format!("    # {section}"));
        }
        match &node.role {
            Role::Guest(guest) => lines.extend(sheets.next().map(|sheet| guest_node(&guest.container, &sheet))),
            _ => lines.push(our_node(node, data)),
        }
    }
    lines.push(LINKS.into());
    lines.extend(plan.segments.iter().map(|segment| links(plan, segment)));
    lines.join("\n") + "\n"
}

fn preamble(plan: &Plan, image: &str) -> String {
    let (name, image) = (&plan.name, quoted(image));
    format!(
        r#"# The lab {name}, for containerlab 0.78 or later. Written by edgelab: change the topology, not this file.
#
# This file only makes containers and veths. Each node's init reads the Plan from {name}.state, waits for
# its links, and then sets its own addresses and starts its own programs.
name: "{name}"

# The lab is closed, so no node joins a management network. Making one would change the host's settings.
mgmt:
  skip-when-unused: true

topology:
  defaults:
    network-mode: none
    privileged: false
    # A restarted container has lost its links.
    restart-policy: "no"
    labels:
      {LAB_LABEL}: "{name}"

  groups:
    edgelab:
      kind: linux
      # Built on this machine, and in no registry.
      image: {image}
      image-pull-policy: Never
      binds: ["{name}.state:{STATE_MOUNT}"]
      # NET_ADMIN sets addresses and routes. SYS_ADMIN mounts, enters a caller's mounts for `edgelab exec`,
      # and loads XDP. The wire and the clients, which keep time, add SYS_NICE for real-time priority.
      # BIRD asks to keep NET_BROADCAST when it gives up root.
      cap-add: [NET_ADMIN, NET_BROADCAST, SYS_ADMIN]
      # Docker's AppArmor profile forbids every mount, whatever the capabilities.
      security-opts: ["apparmor=unconfined"]"#
    )
}

fn heading(role: &Role) -> &'static str {
    match role {
        Role::TransitRouter { .. } => "The transits' routers.",
        Role::PopRouter { .. } | Role::Server { .. } => "Each PoP's router, then its servers.",
        Role::RouteServer { .. } => "The exchanges' route servers.",
        Role::Client => "The clients.",
        Role::Core | Role::Origin { .. } => "The core, then any origins.",
        Role::Guest(_) => "Your own nodes. Each must set up its interfaces as its comment says.",
        Role::Wire => "The wire, which gives every long-haul link its delay, loss and faults.",
    }
}

fn our_node(node: &Node, data: Option<&Path>) -> String {
    let command = quoted(&format!("init --state {STATE_MOUNT} --node {}", node.name));
    let keeps_time = matches!(node.role, Role::Wire | Role::Client);
    let capabilities = if keeps_time { ", cap-add: [SYS_NICE]" } else { "" };
    let bind = |data: &Path| format!(", binds: [{}]", quoted(&format!("{0}:{0}", data.display())));
    let keeps_data = matches!(node.role, Role::Core | Role::Origin { postgres: Some(_), .. });
    let binds = data.filter(|_| keeps_data).map(bind).unwrap_or_default();
    format!("    {}: {{ group: edgelab, cmd: {command}{capabilities}{binds} }}", quoted(&node.name))
}

fn guest_node(container: &Container, sheet: &GuestSheet) -> String {
    let mut keys = vec![format!("kind: {}", quoted(&container.kind)), format!("image: {}", quoted(&container.image))];
    keys.extend(container.entrypoint.iter().map(|entrypoint| format!("entrypoint: {}", quoted(entrypoint))));
    keys.extend(container.cmd.iter().map(|command| format!("cmd: {}", quoted(command))));
    keys.extend(container.privileged.then(|| "privileged: true".into()));
    let binds: Vec<String> = container.binds.iter().map(bind).collect();
    for (key, items) in [("cap-add", &container.cap_add), ("binds", &binds), ("exec", &container.exec)] {
        keys.extend((!items.is_empty()).then(|| format!("{key}:")));
        keys.extend(items.iter().map(|item| format!("  - {}", quoted(item))));
    }
    keys.push("env:".into());
    let variables = sheet.variables().into_iter().chain(container.env.clone());
    keys.extend(variables.map(|(name, value)| format!("  {}: {}", quoted(&name), quoted(&value))));

    let mut lines: Vec<String> = sheet.to_string().lines().map(|line| format!("    # {line}")).collect();
    lines.push(format!("    {}:", quoted(&sheet.name)));
    lines.extend(keys.iter().map(|key| format!("      {key}")));
    lines.join("\n")
}

fn bind(bind: &Bind) -> String {
    format!("{}:{}:{}", bind.source, bind.target, if bind.writable { "rw" } else { "ro" })
}

const LINKS: &str = "
  # A long-haul link is two veths that meet in the wire. Each states its MTU, since XDP does not attach
  # at containerlab's default of 9500.
  links:";

fn links(plan: &Plan, segment: &Segment) -> String {
    let name = |end: usize| &plan[segment.ends[end].node].name;
    let mut lines = vec![match segment.medium {
        Medium::LongHaul(line) => {
            format!("    # {} to {}: {:.1} ms there and back.", name(0), name(1), line.rtt.as_secs_f64() * 1e3)
        }
        Medium::Bridge => format!("    # The LAN of {}, whose router makes the bridge.", name(0)),
        Medium::Exchange(_) => format!("    # The exchange {}, whose ports the wire switches between.", name(0)),
    }];
    for (end, port) in segment.ends.iter().filter_map(|end| Some((end, end.port.as_ref()?))) {
        let [near, far] = [(end.node, &end.interface), (port.node, &port.interface)]
            .map(|(node, interface)| quoted(&format!("{}:{interface}", plan[node].name)));
        lines.push(format!("    - {{ endpoints: [{near}, {far}], mtu: {} }}", segment.mtu));
    }
    lines.join("\n")
}

/// A YAML string that reads back as `text`, though `no` or `007` would not, and that holds no
/// character at which a template, a variable or a new line could start.
fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '$' | '{' => format!("\\x{:02x}", u32::from(character)),
        ' '..='~' => character.into(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
