"""An SMTP server on loopback, for msmtp to deliver to."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.append(mail)
        return "250 OK"


@contextmanager
def mailbox(port):
    mails = Mailbox()
    mails.sendmail = f"msmtp --host=127.0.0.1 --port={port}"
    server = Controller(mails, hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    try:
        yield mails
    finally:
        server.stop()
