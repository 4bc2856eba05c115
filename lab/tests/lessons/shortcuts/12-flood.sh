# shellcheck shell=bash
shortcut "model.dropped" "edgelab fault restore botnet"
shortcut "model.dropped" "edgelab fault withdraw lhr; edgelab mitigate fra drop udp" "edgelab fault restore lhr; edgelab fault restore fra"
shortcut "keeps a link" "edgelab fault cut botnet:thames-lhr" "edgelab fault restore botnet:thames-lhr"
