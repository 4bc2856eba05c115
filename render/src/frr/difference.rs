//! From one config of a daemon to another. FRR cannot read its file again, so it is told what differs.

use std::collections::HashSet;

/// A line of a config, after the lines that open the blocks around it.
type Statement<'a> = Vec<&'a str>;

/// The commands that take a daemon which runs `old` to `new`.
pub fn commands(old: &str, new: &str) -> Vec<String> {
    let (old, new) = (statements(old), statements(new));
    let [had, has] = [&old, &new].map(|all| all.iter().map(|statement| statement.join("\n")).collect::<HashSet<_>>());
    let is_gone = |statement: &[&str]| !has.contains(&statement.join("\n"));
    // A block takes its lines with it, and a session's new route map has replaced its old one.
    let needs_undoing = |statement: &&Statement| {
        let Some((line, blocks)) = statement.split_last() else { return false };
        let is_replaced = line.starts_with("neighbor ") && line.contains(" route-map ");
        is_gone(statement) && (blocks.is_empty() || !is_gone(blocks)) && !is_replaced
    };
    let is_definition = |statement: &&Statement| {
        statement[0].starts_with("route-map ") || statement[0].split(' ').nth(1) == Some("prefix-list")
    };
    let (definitions, settings): (Vec<_>, Vec<_>) = old.iter().rev().filter(needs_undoing).partition(is_definition);

    // A route goes before the map that held it back, and a definition only once nothing uses it.
    let undone = settings.into_iter().map(|statement| (statement, "no "));
    let added = new.iter().filter(|statement| !had.contains(&statement.join("\n"))).map(|statement| (statement, ""));
    let dropped = definitions.into_iter().map(|statement| (statement, "no "));
    let mut commands = Vec::new();
    for (statement, sign) in undone.chain(added).chain(dropped) {
        let Some((line, blocks)) = statement.split_last() else { continue };
        commands.push("configure terminal".into());
        commands.extend(blocks.iter().map(|&block| block.to_owned()));
        commands.extend([format!("{sign}{line}"), "end".into()]);
    }
    commands
}

fn statements<'a>(config: &'a str) -> Vec<Statement<'a>> {
    let mut open = Vec::new();
    let is_statement = |line: &&str| !["", "exit", "exit-address-family"].contains(&line.trim());
    let lines = config.lines().filter(is_statement).filter(|line| !line.trim_start().starts_with('!'));
    let place = |line: &'a str| {
        let text = line.trim_start();
        open.truncate(line.len() - text.len());
        open.push(text);
        open.clone()
    };
    lines.map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_used_before_it_is_whole_or_removed_while_in_use() {
        let config = |map: &str, rest: &str| {
            format!(
                "ip prefix-list {map} seq 1 permit 192.0.2.0/24\n! Why.\nroute-map {map} permit 10\n set metric 1\nexit
router bgp 1\n address-family ipv4 unicast\n  neighbor N route-map {map} out\n{rest} exit-address-family\nexit\n"
            )
        };
        let (old, new) = (config("A", "  network 192.0.2.0/24\n"), config("B", ""));
        let all = commands(&old, &new).join("; ").replace("configure terminal; ", "") + "; ";
        let expected = [
            "router bgp 1; address-family ipv4 unicast; no network 192.0.2.0/24",
            "ip prefix-list B seq 1 permit 192.0.2.0/24",
            "route-map B permit 10",
            "route-map B permit 10; set metric 1",
            "router bgp 1; address-family ipv4 unicast; neighbor N route-map B out",
            "no route-map A permit 10",
            "no ip prefix-list A seq 1 permit 192.0.2.0/24",
        ];
        assert_eq!(Vec::from_iter(all.split_terminator("; end; ")), expected);
        assert!(commands(&old, &old).is_empty());
    }
}
