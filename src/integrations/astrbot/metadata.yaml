# Written by `pi-vision install astrbot`; edits are overwritten.
name: astrbot_plugin_pi_vision
display_name: pi-vision remote
desc: Lets admins drive Pi on their own machine from a private chat, pictures included.
version: 0.1.0
author: pi-vision
astrbot_version: ">=4.26,<5"
